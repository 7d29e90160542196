package duewheel;

import java.time.Duration;

/** Return it from a handler to run again after a delay. That uses up no attempt. */
public record Snooze(Duration delay, boolean holdsKey) {
  public Snooze(Duration delay) {
    this(delay, false);
  }
}
