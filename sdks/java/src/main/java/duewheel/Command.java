package duewheel;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.time.temporal.Temporal;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Creates or changes a job. It is immutable, and the server checks its fields. */
public final class Command {
  private final Map<String, Object> fields;

  private Command(Map<String, Object> fields) {
    this.fields = Collections.unmodifiableMap(fields);
  }

  /** Creates or replaces a job. */
  public static Command schedule(String type, Object payload) {
    return new Command(Map.of("op", "upsert")).with("type", type).with("payload", payload);
  }

  /** Is refused as a conflict if a different job has that id. */
  public static Command create(String type, Object payload) {
    return schedule(type, payload).with("op", "create");
  }

  /** Runs the job once, after a burst of such commands. */
  public static Command debounce(String jobId, String type, Object payload) {
    return schedule(type, payload).jobId(jobId).with("op", "debounce");
  }

  /** Changes only the fields that are given. */
  public static Command update(String jobId) {
    return of("update", jobId);
  }

  /** Keeps a pending run from starting, and aborts a running one. */
  public static Command cancel(String jobId) {
    return of("cancel", jobId);
  }

  /** Cancels the job and forgets it. */
  public static Command delete(String jobId) {
    return of("delete", jobId);
  }

  public static Command pause(String jobId) {
    return of("pause", jobId);
  }

  public static Command resume(String jobId) {
    return of("resume", jobId);
  }

  /** Runs the job now. */
  public static Command trigger(String jobId) {
    return of("trigger", jobId);
  }

  /** Gives a failed or cancelled run fresh attempts. */
  public static Command retry(String jobId) {
    return of("retry", jobId);
  }

  /** Drops a failed run. */
  public static Command dismiss(String jobId) {
    return of("dismiss", jobId);
  }

  /** Gives a value to a run that waits for a callback, or will. */
  public static Command callback(String jobId, Object value) {
    return of("callback", jobId).with("payload", value);
  }

  /** Runs a recurring job's past occurrences. */
  public static Command backfill(String jobId, Temporal from, Temporal to) {
    return of("backfill", jobId).with("from", from).with("to", to);
  }

  /** A new job that has none gets a random one. */
  public Command jobId(String jobId) {
    return with("job_id", jobId);
  }

  public Command key(String key) {
    return with("key", key);
  }

  /** Takes an Instant, an OffsetDateTime or a ZonedDateTime. */
  public Command runAt(Temporal time) {
    return with("run_at", time);
  }

  public Command delay(Duration delay) {
    return with("delay", delay);
  }

  public Command cron(String expression, String timezone) {
    return with("cron", expression).with("timezone", timezone);
  }

  /** An RFC 5545 repeat rule. */
  public Command rrule(String rule, String timezone) {
    return with("rrule", rule).with("timezone", timezone);
  }

  public Command alertAfter(Duration duration) {
    return with("alert_after", duration);
  }

  public Command maxAttempts(int count) {
    return with("max_attempts", count);
  }

  public Command timeout(Duration timeout) {
    return with("timeout", timeout);
  }

  public Command after(String... jobIds) {
    return with("after", List.of(jobIds));
  }

  /** Sets any field under its name in the protocol, such as "every" or "command_id". In an update, null resets it. */
  public Command with(String name, Object value) {
    Map<String, Object> copy = new LinkedHashMap<>(fields);
    // Jackson would leave out a ZonedDateTime's zone, which decides when a monthly job runs.
    copy.put(name, value instanceof Temporal && !name.equals("payload") ? value.toString() : value);
    return new Command(copy);
  }

  /** Null for a field that has not been set. */
  public Object get(String name) {
    return fields.get(name);
  }

  /** Leaves out the payload, which can hold secrets. */
  @Override
  public String toString() {
    return "Command[" + get("op") + " " + get("job_id") + "]";
  }

  /** A new job gets its id here, so that a command which is sent twice makes one job. */
  Command withJobId() {
    if (get("job_id") != null || !List.of("upsert", "create").contains(get("op"))) {
      return this;
    }
    return jobId((get("key") == null ? "" : "{" + get("key") + "}") + UUID.randomUUID());
  }

  ObjectNode toJson(ObjectMapper json) {
    ObjectNode node = json.createObjectNode();
    fields.forEach((name, value) -> {
      ObjectMapper mapper = name.equals("payload") ? json : Servers.DEFAULT_JSON;
      node.set(name, mapper.valueToTree(value));
    });
    return node;
  }

  private static Command of(String op, String jobId) {
    return new Command(Map.of("op", op)).jobId(jobId);
  }
}
