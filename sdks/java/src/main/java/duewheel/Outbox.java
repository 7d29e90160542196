package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;

/** Sends one type's reports in their order, and keeps trying while no server answers. Repeats are harmless. */
final class Outbox {
  /** Short enough to reach another server within a lease, after one that is frozen. */
  static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(7);
  private static final int BATCH_COUNT_MAX = 5000;
  private static final int BATCH_LENGTH = 1 << 20;

  private final Api api;
  private final String path;
  private final Consumer<String> onAbort;
  private final OutageLog outage = new OutageLog("reporting");
  private final Deque<String> reports = new ArrayDeque<>();
  private boolean isClosed;

  Outbox(Api api, String path, Consumer<String> onAbort) {
    this.api = api;
    this.path = path;
    this.onAbort = onAbort;
  }

  boolean isHeldUp() {
    return outage.isFailing();
  }

  synchronized void add(JsonNode report) {
    reports.add(report.toString());
    notifyAll();
  }

  synchronized void close() {
    isClosed = true;
    notifyAll();
  }

  /** Returns once it is closed and empty. */
  void sendAll() throws InterruptedException {
    for (List<String> batch = take(); !batch.isEmpty(); batch = take()) {
      deliver("{\"reports\":[" + String.join(",", batch) + "]}").forEach(token -> onAbort.accept(token.asText()));
    }
  }

  private synchronized List<String> take() throws InterruptedException {
    while (reports.isEmpty() && !isClosed) {
      wait();
    }
    List<String> batch = new ArrayList<>();
    for (int length = 0; !reports.isEmpty() && length < BATCH_LENGTH && batch.size() < BATCH_COUNT_MAX;) {
      length += reports.element().length();
      batch.add(reports.remove());
    }
    return batch;
  }

  private JsonNode deliver(String body) throws InterruptedException {
    while (true) {
      try {
        JsonNode unwanted = api.call(path, body, ANSWER_TIMEOUT).path("abort");
        outage.clear();
        return unwanted;
      } catch (RefusedException | UnavailableException error) {
        outage.report(error);
        Thread.sleep(Api.RETRY_DELAY_MS);
      }
    }
  }
}
