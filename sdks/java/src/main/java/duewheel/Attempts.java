package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** One type's running attempts: their slots, heartbeats and timeouts, and the one ending of each. */
final class Attempts {
  private final String worker;
  private final Outbox outbox;
  private final Map<String, Attempt> running = new HashMap<>();
  private int freeSlots;
  private boolean isClosed;

  Attempts(String worker, int slots, Outbox outbox) {
    this.worker = worker;
    this.outbox = outbox;
    freeSlots = slots;
  }

  static final class Attempt {
    private final Job<?> job;
    private final String token;
    private final long startedAtMs = uptimeMs();
    private long timedFromMs = startedAtMs;
    private long beatenAtMs = startedAtMs;
    private Double reportedProgress;
    private String reportedLogs = "";
    /** Null unless its handler is running. */
    private Thread thread;

    private Attempt(Job<?> job) {
      this.job = job;
      token = job.execution().path("token").asText();
    }
  }

  static long uptimeMs() {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
  }

  /** Returns 0 if none is free in time. */
  synchronized int awaitFreeSlots(long timeoutMs) throws InterruptedException {
    if (freeSlots == 0) {
      wait(timeoutMs);
    }
    return freeSlots;
  }

  /** Null if the attempt must not run. Otherwise it has a slot until {@link #finish}. */
  synchronized Attempt add(Job<?> job) {
    Attempt attempt = new Attempt(job);
    if (isClosed || running.putIfAbsent(attempt.token, attempt) != null) {
      return null;
    }
    freeSlots--;
    return attempt;
  }

  /** Call it on the handler's thread. Returns false if the attempt has ended already. */
  synchronized boolean begin(Attempt attempt) {
    attempt.thread = Thread.currentThread();
    return !attempt.job.isCancelled();
  }

  synchronized void finish(Attempt attempt, ObjectNode outcome) {
    attempt.thread = null;
    end(attempt, outcome);
    freeSlots++;
    notifyAll();
  }

  /** Returns the report that saves the checkpoint, and stops the timeout: a wait for a server is not the handler's. */
  synchronized ObjectNode checkpointReport(Attempt attempt, JsonNode checkpoint) {
    attempt.timedFromMs = Long.MAX_VALUE;
    ObjectNode heartbeat = Outcomes.named("heartbeat").put("duration_ms", uptimeMs() - attempt.startedAtMs);
    return named(attempt.job.execution(), heartbeat.set("checkpoint", checkpoint));
  }

  synchronized void restartTimeout(Attempt attempt) {
    attempt.timedFromMs = uptimeMs();
  }

  synchronized void abort(String token) {
    if (running.containsKey(token)) {
      interrupt(running.get(token), null);
    }
  }

  /** Hands back what is still running at the deadline. */
  synchronized void drain(long deadlineMs) throws InterruptedException {
    try {
      for (long leftMs; !running.isEmpty() && (leftMs = deadlineMs - uptimeMs()) > 0;) {
        wait(leftMs);
      }
    } finally {
      isClosed = true;
      List.copyOf(running.values()).forEach(attempt -> interrupt(attempt, Outcomes.handedBack()));
    }
  }

  /** Times attempts out, and sends the heartbeats that are due. */
  synchronized void check() {
    for (Attempt attempt : List.copyOf(running.values())) {
      long timeoutMs = attempt.job.execution().path("timeout_ms").asLong();
      if (uptimeMs() - timeoutMs >= attempt.timedFromMs) {
        interrupt(attempt, Outcomes.failed("timeout", "the attempt took longer than " + timeoutMs + "ms"));
      } else if (!outbox.isHeldUp()) {
        beatIfDue(attempt);
      }
    }
  }

  private void beatIfDue(Attempt attempt) {
    String logs = attempt.job.logs();
    Double progress = attempt.job.lastProgress();
    boolean hasNewLogs = !logs.equals(attempt.reportedLogs);
    boolean hasNews = hasNewLogs || !Objects.equals(progress, attempt.reportedProgress);
    long intervalMs = attempt.job.execution().path("lease_ms").asLong() / 5;
    if (uptimeMs() - attempt.beatenAtMs >= (hasNews ? Math.min(intervalMs, 1000) : intervalMs)) {
      attempt.beatenAtMs = uptimeMs();
      attempt.reportedProgress = progress;
      attempt.reportedLogs = logs;
      report(attempt, Outcomes.named("heartbeat").put("progress", progress).put("logs", hasNewLogs ? logs : null));
    }
  }

  private void interrupt(Attempt attempt, ObjectNode outcome) {
    end(attempt, outcome);
    attempt.job.cancel();
    if (attempt.thread != null) {
      attempt.thread.interrupt();
    }
    notifyAll();
  }

  /** Takes an attempt's first ending, and ignores any later one. An attempt that was aborted has no outcome. */
  private void end(Attempt attempt, ObjectNode outcome) {
    if (running.remove(attempt.token, attempt) && outcome != null) {
      report(attempt, outcome.put("duration_ms", uptimeMs() - attempt.startedAtMs).put("logs", attempt.job.logs()));
      // An error's text can quote a payload, so that goes only to the job's history.
      if (outcome.has("code") || outcome.has("result_dropped")) {
        String code = outcome.path("code").asText("result_dropped");
        String message = "an attempt of the job " + attempt.job.execution().get("job_id") + " has ended with " + code;
        OutageLog.LOGGER.log(System.Logger.Level.WARNING, message);
      }
    }
  }

  private void report(Attempt attempt, ObjectNode fields) {
    outbox.add(named(attempt.job.execution(), fields));
  }

  ObjectNode named(JsonNode execution, ObjectNode fields) {
    List.of("job_id", "scheduled_time", "attempt", "token").forEach(name -> fields.set(name, execution.get(name)));
    return fields.put("owner", worker);
  }
}
