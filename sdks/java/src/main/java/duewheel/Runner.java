package duewheel;

import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Claims one type's jobs, and runs their handlers. It has threads of its own, so no handler can hold it up. */
final class Runner<P> {
  private static final int CLAIM_COUNT_MAX = 1000;
  private static final Duration CLAIM_WAIT = Duration.ofSeconds(20);
  /** If a claim and its answer were on their way for longer, the runs may have been cancelled since. */
  private static final long TRAVEL_MAX_MS = 250;
  private static final long CHECK_INTERVAL_MS = 250;
  private static final long FLUSH_TIMEOUT_MS = 4000;

  record Registration<P>(String type, JavaType payloadType, int slots, Handler<P> handler) {}

  private interface Task {
    void run() throws InterruptedException;
  }

  private final Registration<P> registration;
  private final String worker;
  private final String path;
  private final ObjectMapper json;
  private final Api api;
  private final Coder coder;
  private final Outbox outbox;
  private final Attempts attempts;
  private final ExecutorService handlers;
  /** Completes when the worker should stop, and exceptionally if a server has refused it. */
  private final CompletableFuture<Void> stopping;

  Runner(Servers servers, String worker, Registration<P> registration, CompletableFuture<Void> stopping) {
    this.registration = registration;
    this.worker = worker;
    this.stopping = stopping;
    path = "/work/" + Api.escaped(registration.type());
    json = servers.json();
    api = new Api(servers);
    coder = new Coder(servers);
    outbox = new Outbox(api, path + "/reports", this::abort);
    attempts = new Attempts(worker, registration.slots(), outbox);
    handlers = Executors.newCachedThreadPool(task -> daemon("handler", task::run));
  }

  /** The thread ends once the drain is over, and keeps the JVM alive until then. */
  Thread start(Duration drainTimeout) {
    Thread thread = daemon("main", () -> run(drainTimeout));
    thread.setDaemon(false);
    thread.start();
    return thread;
  }

  private void run(Duration drainTimeout) throws InterruptedException {
    Thread claiming = daemon("claims", this::claimAll);
    Thread reporting = daemon("reports", outbox::sendAll);
    Thread checking = daemon("heartbeats", () -> {
      while (true) {
        Thread.sleep(CHECK_INTERVAL_MS);
        attempts.check();
      }
    });
    claiming.start();
    reporting.start();
    checking.start();
    stopping.exceptionally(refusal -> null).join();
    long deadlineMs = Attempts.uptimeMs() + drainTimeout.toMillis();
    endClaim(claiming);
    attempts.drain(deadlineMs);
    checking.interrupt();
    handlers.shutdown();
    outbox.close();
    reporting.join(FLUSH_TIMEOUT_MS);
    reporting.interrupt();
  }

  private void claimAll() throws InterruptedException {
    OutageLog outage = new OutageLog("claiming jobs of the type " + registration.type());
    while (true) {
      int count = Math.min(attempts.awaitFreeSlots(CHECK_INTERVAL_MS), CLAIM_COUNT_MAX);
      if (stopping.isDone()) {
        return;
      }
      try {
        if (count > 0) {
          claim(count, CLAIM_WAIT.plus(Outbox.ANSWER_TIMEOUT)).forEach(this::launch);
          outage.clear();
        }
      } catch (UnavailableException error) {
        outage.report(error);
        Thread.sleep(Api.RETRY_DELAY_MS);
      } catch (RefusedException refusal) {
        OutageLog.LOGGER.log(System.Logger.Level.ERROR, "the worker is stopping: " + refusal.getMessage());
        stopping.completeExceptionally(refusal);
      }
    }
  }

  private List<JsonNode> claim(int count, Duration timeout) throws InterruptedException {
    ObjectNode body = json.createObjectNode().put("worker", worker).put("max", count);
    long askedAtMs = Attempts.uptimeMs();
    JsonNode answer = api.call(path + "/claim", body.put("wait", CLAIM_WAIT.toString()).toString(), timeout);
    List<JsonNode> executions = new ArrayList<>();
    answer.path("executions").forEach(executions::add);
    if (!executions.isEmpty() && Attempts.uptimeMs() - askedAtMs - answer.path("waited_ms").asLong() > TRAVEL_MAX_MS) {
      dropUnwanted(executions);
    }
    return executions;
  }

  private void dropUnwanted(List<JsonNode> executions) throws InterruptedException {
    ObjectNode body = json.createObjectNode();
    for (JsonNode execution : executions) {
      body.withArray("reports").add(attempts.named(execution, Outcomes.named("heartbeat")));
    }
    for (JsonNode token : api.call(path + "/reports", body.toString(), Outbox.ANSWER_TIMEOUT).path("abort")) {
      executions.removeIf(execution -> token.equals(execution.get("token")));
    }
  }

  /** A claim for nothing has the waiting claim answered. That one can overtake it, so it is sent a few times. */
  private void endClaim(Thread claiming) throws InterruptedException {
    for (int tries = 0; tries < 4 && claiming.isAlive(); tries++) {
      try {
        claim(0, Duration.ofMillis(CHECK_INTERVAL_MS));
      } catch (RefusedException | UnavailableException error) {
        OutageLog.LOGGER.log(System.Logger.Level.DEBUG, "the waiting claim could not be ended", error);
      }
      claiming.join(CHECK_INTERVAL_MS);
    }
    claiming.interrupt();
  }

  private void launch(JsonNode execution) {
    Job<P> job = new Job<>(execution, json);
    Attempts.Attempt attempt = attempts.add(job);
    if (attempt != null) {
      handlers.execute(() -> attempts.finish(attempt, attempts.begin(attempt) ? decodeAndCall(job, attempt) : null));
    }
  }

  private ObjectNode decodeAndCall(Job<P> job, Attempts.Attempt attempt) {
    try {
      job.takeInputs(coder.decodeExecution(job.execution()));
    } catch (Throwable error) {
      return Outcomes.ofThrow(error);
    }
    job.checkpoints().sendWith(checkpoint -> {
      JsonNode stored = coder.encode(checkpoint, job.jobId(), "checkpoint");
      try {
        sendCheckpoint(job, attempts.checkpointReport(attempt, stored));
      } finally {
        attempts.restartTimeout(attempt);
      }
    });
    // Decoding can take so long that the attempt has ended.
    return job.isCancelled() ? null : call(job);
  }

  private ObjectNode call(Job<P> job) {
    try {
      JavaType type = registration.payloadType();
      job.setPayload(json.convertValue(job.execution().get("payload"), type));
      if (job.payload() == null && !type.isJavaLangObject() && !type.hasRawClass(Void.class)) {
        throw new IllegalArgumentException("it is null");
      }
    } catch (IllegalArgumentException error) {
      return Outcomes.failed("invalid_payload", "the payload is invalid: " + error.getMessage()).put("retry", false);
    }
    Trace trace = Trace.open(job.headers());
    try (trace) {
      return Outcomes.ofReturn(job, registration.handler().handle(job), json, coder);
    } catch (Throwable error) {
      return Outcomes.ofThrow(error);
    }
  }

  /** It has a request of its own, so that the server can refuse it without holding up other reports. */
  private void sendCheckpoint(Job<P> job, ObjectNode report) throws InterruptedException {
    while (!job.isCancelled()) {
      try {
        JsonNode answer = api.call(path + "/reports", "{\"reports\":[" + report + "]}", Outbox.ANSWER_TIMEOUT);
        if (answer.path("abort").isEmpty()) {
          return;
        }
        answer.path("abort").forEach(token -> abort(token.asText()));
        break;
      } catch (UnavailableException error) {
        Thread.sleep(Api.RETRY_DELAY_MS);
      } catch (RefusedException refusal) {
        throw refusal.code().equals("too_large") ? new PermanentException(refusal.getMessage()) : refusal;
      }
    }
    throw new InterruptedException("the attempt is over");
  }

  private void abort(String token) {
    attempts.abort(token);
  }

  private Thread daemon(String role, Task task) {
    Thread thread = new Thread(() -> {
      try {
        task.run();
      } catch (InterruptedException stopped) {
        Thread.currentThread().interrupt();
      }
    }, "duewheel-" + registration.type() + "-" + role);
    thread.setDaemon(true);
    return thread;
  }
}
