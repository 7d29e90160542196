package duewheel;

/** Runs one attempt. Its thread is interrupted on a timeout, a cancel, or the end of a drain. */
@FunctionalInterface
public interface Handler<P> {
  /** Returns the job's result, null, a {@link Snooze} or a {@link WaitForCallback}. Throwing fails the attempt. */
  Object handle(Job<P> job) throws Exception;
}
