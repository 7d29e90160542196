package duewheel;

import java.util.concurrent.Callable;

/** Runs around every attempt. */
@FunctionalInterface
public interface Middleware {
  /** Must return what {@code next} returns, unless it means to replace the result. */
  Object around(Job<?> job, Callable<Object> next) throws Exception;
}
