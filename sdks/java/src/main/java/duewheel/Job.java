package duewheel;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;

/** One attempt at a job. Threads can share it. */
public final class Job<P> {
  /** This bounds memory. The server keeps less. */
  static final int TEXT_LENGTH_MAX = 8000;

  private final ObjectMapper json;
  private final List<Command> followUps = new CopyOnWriteArrayList<>();
  private volatile JsonNode execution;
  private volatile Checkpoints checkpoints;
  private volatile P payload;
  private volatile String logs = "";
  private volatile Double progress;
  private volatile boolean isCancelled;

  Job(JsonNode execution, ObjectMapper json) {
    this.json = json;
    takeInputs(execution);
  }

  /** A first attempt, with which a test can call a handler. */
  public static <P> Job<P> forTest(P payload) {
    return forTest(payload, Map.of());
  }

  /** Takes fields of the execution under their names in the protocol, such as "attempt" or "results". */
  public static <P> Job<P> forTest(P payload, Map<String, ?> fields) {
    ObjectMapper json = Servers.DEFAULT_JSON;
    var execution = json.createObjectNode().put("job_id", "test").put("type", "test").put("attempt", 1);
    execution.put("max_attempts", 10).put("scheduled_time", System.currentTimeMillis());
    fields.forEach((name, value) -> execution.set(name, json.valueToTree(value)));
    Job<P> job = new Job<>(execution, json);
    job.payload = payload;
    return job;
  }

  public P payload() {
    return payload;
  }

  public String jobId() {
    return execution.path("job_id").asText();
  }

  public String type() {
    return execution.path("type").asText();
  }

  public Instant scheduledTime() {
    return Instant.ofEpochMilli(execution.path("scheduled_time").asLong());
  }

  /** Counts from 1. */
  public int attempt() {
    return execution.path("attempt").asInt();
  }

  public int maxAttempts() {
    return execution.path("max_attempts").asInt();
  }

  /** The same on every attempt of a run. A handler can run twice, so use it as an idempotency key. */
  public String runKey() {
    return jobId() + "@" + scheduledTime().toEpochMilli();
  }

  public Map<String, String> headers() {
    JsonNode headers = execution.get("headers");
    return headers == null ? Map.of() : Servers.DEFAULT_JSON.convertValue(headers, new TypeReference<>() {});
  }

  /** What a job in "after" returned. Throws a PermanentException if it failed, or its result was left out. */
  public <R> R resultOf(String jobId, Class<R> type) {
    JsonNode result = execution.path("results").get(jobId);
    if (result == null) {
      throw new PermanentException("the execution has no result of the job \"" + jobId + "\"");
    }
    return json.convertValue(result, type);
  }

  /** All fields, such as "children", "failed_dependencies" and "results_omitted". */
  public JsonNode execution() {
    return execution;
  }

  /** True after a timeout, a cancel, or the end of a drain. Whatever the handler does after that is ignored. */
  public boolean isCancelled() {
    return isCancelled;
  }

  /** Adds a line to the attempt's log, whose end the job's history keeps. */
  public synchronized void log(String line) {
    String all = logs.isEmpty() ? line : logs + "\n" + line;
    logs = all.substring(Math.max(all.length() - TEXT_LENGTH_MAX, 0));
  }

  public String logs() {
    return logs;
  }

  /** Publishes a number of your choice, at most once a second. */
  public void progress(double value) {
    if (!Double.isFinite(value)) {
      throw new IllegalArgumentException("progress() takes a finite number");
    }
    progress = value;
  }

  /** Adds a command that is applied exactly once if this attempt's success ends the run. Returns its job's id. */
  public String followUp(Command command) {
    Command whole = command.withJobId();
    followUps.add(whole);
    return (String) whole.get("job_id");
  }

  public List<Command> followUps() {
    return List.copyOf(followUps);
  }

  /**
   * Saves a value for the run's later attempts, and starts the timeout again. Returns once Kafka has it. Throws a
   * PermanentException if it is too large.
   */
  public void checkpoint(Object value) throws InterruptedException {
    checkpoints.saveValue(treeOf(value));
  }

  /** What an earlier attempt of this run last gave to {@link #checkpoint}. */
  public <R> Optional<R> lastCheckpoint(Class<R> type) {
    return Optional.ofNullable(checkpoints.givenValue()).map(value -> json.convertValue(value, type));
  }

  /**
   * Calls the work unless an earlier attempt of this run has finished the step, and returns its result either way, as
   * that is read back from JSON. A step runs again if its worker dies inside it.
   */
  public <R> R step(String name, Class<R> type, Callable<R> work) throws Exception {
    if (isCancelled) {
      throw new InterruptedException("the attempt is over");
    }
    return json.convertValue(checkpoints.step(name, () -> treeOf(work.call())), type);
  }

  /** The value of the callback that has ended the run's last {@link WaitForCallback}. */
  public <R> Optional<R> callback(Class<R> type) {
    return Optional.ofNullable(execution.get("callback")).map(value -> json.convertValue(value, type));
  }

  private JsonNode treeOf(Object value) {
    try {
      return value == null ? json.nullNode() : json.valueToTree(value);
    } catch (IllegalArgumentException error) {
      throw new PermanentException("a checkpoint or a step's result must be JSON: " + error.getMessage());
    }
  }

  void takeInputs(JsonNode decoded) {
    execution = decoded;
    checkpoints = new Checkpoints(decoded.get("checkpoint"));
  }

  Checkpoints checkpoints() {
    return checkpoints;
  }

  Double lastProgress() {
    return progress;
  }

  void setPayload(P value) {
    payload = value;
  }

  void cancel() {
    isCancelled = true;
  }
}
