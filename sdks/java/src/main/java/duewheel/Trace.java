package duewheel;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * While one is open, the commands that its thread sends carry the W3C headers traceparent and tracestate. A handler
 * runs inside the trace of the command that made its job.
 */
public final class Trace implements AutoCloseable {
  private static final ThreadLocal<Map<String, String>> CURRENT = ThreadLocal.withInitial(Map::of);

  private final Map<String, String> outer = CURRENT.get();

  private Trace() {}

  /** Takes those two from the headers. An OpenTelemetry propagator can fill such a map. */
  public static Trace open(Map<String, String> headers) {
    Trace trace = new Trace();
    Map<String, String> own = new HashMap<>(headers);
    own.keySet().retainAll(Set.of("traceparent", "tracestate"));
    CURRENT.set(Map.copyOf(own));
    return trace;
  }

  public static Map<String, String> current() {
    return CURRENT.get();
  }

  @Override
  public void close() {
    CURRENT.set(outer);
  }
}
