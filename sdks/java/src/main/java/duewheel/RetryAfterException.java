package duewheel;

import java.time.Duration;

/** Throw it from a handler to fail the attempt, and to try again after a delay in place of the backoff. */
public class RetryAfterException extends RuntimeException {
  private final Duration delay;
  private final boolean holdsKey;

  /** The other jobs with the same key wait too. */
  public RetryAfterException(String message, Duration delay) {
    this(message, delay, true, null);
  }

  public RetryAfterException(String message, Duration delay, boolean holdsKey, Throwable cause) {
    super(message, cause);
    this.delay = delay;
    this.holdsKey = holdsKey;
  }

  public Duration delay() {
    return delay;
  }

  public boolean holdsKey() {
    return holdsKey;
  }
}
