package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.BooleanNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Objects;
import java.util.stream.Stream;

/** Applies a codec, and changes nothing if there is none. */
final class Coder {
  private static final String UNREPEATABLE = "the codec gives another value each time, so a repeat of this call would"
      + " count as a change, and run the job again. Derive its nonce from the value, give a command_id, or use create";

  private final Servers servers;
  private volatile boolean isKnownToRepeat;

  Coder(Servers servers) {
    this.servers = servers;
  }

  JsonNode encode(JsonNode value, String jobId, String kind) {
    try {
      if (servers.codec() == null || isNull(value)) {
        return value;
      }
      JsonNode stored = servers.codec().encode(value, jobId, kind);
      return Objects.requireNonNull(isNull(stored) ? null : stored, "it returned nothing");
    } catch (Exception error) {
      throw new CodecException("encode", jobId, kind, error);
    }
  }

  JsonNode decode(JsonNode value, String jobId, String kind) {
    try {
      return servers.codec() == null || isNull(value) ? value : servers.codec().decode(value, jobId, kind);
    } catch (Exception error) {
      throw new CodecException("decode", jobId, kind, error);
    }
  }

  /** Decodes a member of the object in place, if it has one. */
  void decodeMember(JsonNode object, String name, String jobId, String kind) {
    if (servers.codec() != null && object.hasNonNull(name)) {
      ((ObjectNode) object).set(name, decode(object.get(name), jobId, kind));
    }
  }

  /** The command as JSON, with its encoded payload, and its job id if it has none. */
  ObjectNode encodeCommand(Command given, boolean mayBeRepeated) {
    ObjectNode command = given.withJobId().toJson(servers.json());
    String jobId = command.path("job_id").asText();
    JsonNode payload = command.get("payload");
    // No worker reads a delayed message, so nothing would decode it.
    if (servers.codec() == null || command.hasNonNull("target")) {
      return command;
    }
    if ("callback".equals(given.get("op"))) {
      // A server would put true in place of no value, and the codec would not know it.
      return command.set("payload", encode(isNull(payload) ? BooleanNode.TRUE : payload, jobId, "callback"));
    }
    if (isNull(payload)) {
      return command;
    }
    JsonNode stored = encode(payload, jobId, "payload");
    if (mayBeRepeated && !isKnownToRepeat && runsAgainIfChanged(given)) {
      if (!stored.equals(encode(payload, jobId, "payload"))) {
        throw new IllegalStateException(UNREPEATABLE);
      }
      isKnownToRepeat = true;
    }
    return command.set("payload", stored);
  }

  /** A copy whose values are decoded. */
  JsonNode decodeExecution(JsonNode stored) {
    if (servers.codec() == null) {
      return stored;
    }
    JsonNode execution = stored.deepCopy();
    String jobId = execution.path("job_id").asText();
    Stream.of("payload", "checkpoint", "callback").forEach(kind -> decodeMember(execution, kind, jobId, kind));
    JsonNode results = execution.path("results");
    stored.path("results").fieldNames().forEachRemaining(id -> decodeMember(results, id, id, "result"));
    return execution;
  }

  private static boolean runsAgainIfChanged(Command command) {
    boolean isHarmless = Stream.of("command_id", "cron", "every", "rrule").anyMatch(name -> command.get(name) != null);
    return !isHarmless && "upsert".equals(command.get("op")) && command.get("job_id") != null;
  }

  private static boolean isNull(JsonNode value) {
    return value == null || value.isNull();
  }
}
