package duewheel;

/** No server answered in time. A command may still take effect. */
public final class UnavailableException extends RuntimeException {
  UnavailableException(String message, Throwable cause) {
    super(message, cause);
  }
}
