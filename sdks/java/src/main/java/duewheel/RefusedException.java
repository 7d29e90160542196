package duewheel;

import com.fasterxml.jackson.databind.JsonNode;

/** A server's final "no". Sending the same request again would not help. */
public class RefusedException extends RuntimeException {
  private final String code;
  private final String field;

  private RefusedException(JsonNode problem) {
    super(problem.path("detail").asText() + " (" + problem.path("code").asText() + ")");
    code = problem.path("code").asText();
    field = problem.path("field").textValue();
  }

  static RefusedException of(JsonNode problem) {
    return switch (problem.path("code").asText()) {
      case "not_found" -> new NotFound(problem);
      case "conflict" -> new Conflict(problem);
      default -> new RefusedException(problem);
    };
  }

  /** Stays the same across releases, such as "invalid_field". */
  public String code() {
    return code;
  }

  /** Null unless one field was wrong. */
  public String field() {
    return field;
  }

  /** There is no such job. */
  public static final class NotFound extends RefusedException {
    private NotFound(JsonNode problem) {
      super(problem);
    }
  }

  /** The job's state does not allow the command. */
  public static final class Conflict extends RefusedException {
    private Conflict(JsonNode problem) {
      super(problem);
    }
  }
}
