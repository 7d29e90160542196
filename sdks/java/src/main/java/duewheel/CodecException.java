package duewheel;

/** A {@link Codec} has thrown. */
public final class CodecException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String code;

  CodecException(String direction, String jobId, String kind, Exception cause) {
    super("the codec could not " + direction + " the " + kind + " of the job \"" + jobId + "\": " + cause, cause);
    code = direction + "_failed";
  }

  /** "encode_failed" or "decode_failed". */
  public String code() {
    return code;
  }
}
