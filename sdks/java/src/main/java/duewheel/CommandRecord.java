package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A command for your own Kafka producer. In a transaction, it takes effect if and only if that commits. */
public record CommandRecord(String topic, int partition, String key, String value) {
  private static final Pattern KEYED_ID = Pattern.compile("\\{([^}]+)}.", Pattern.DOTALL);
  private static final int MIX = 0x5bd1e995;

  /** Builds the record for a jobs topic with that many partitions. Nothing checks it until a server reads it. */
  public static CommandRecord of(String namespace, int partitions, Command command) {
    return of(namespace, partitions, command, Servers.DEFAULT_JSON);
  }

  public static CommandRecord of(String namespace, int partitions, Command command, ObjectMapper json) {
    return ofJson(namespace, partitions, command.withJobId().toJson(json));
  }

  static CommandRecord ofJson(String namespace, int partitions, JsonNode command) {
    String jobId = command.path("job_id").textValue();
    if (jobId == null || partitions < 1) {
      throw new IllegalArgumentException("a record needs a job id, and at least one partition");
    }
    Matcher keyed = KEYED_ID.matcher(jobId);
    int hash = murmur2((keyed.lookingAt() ? keyed.group(1) : jobId).getBytes(StandardCharsets.UTF_8));
    int partition = (hash & Integer.MAX_VALUE) % partitions;
    return new CommandRecord(namespace + ".jobs", partition, jobId, command.toString());
  }

  /** The hash of Kafka's default partitioner. */
  private static int murmur2(byte[] data) {
    ByteBuffer words = ByteBuffer.allocate(data.length + 4).order(ByteOrder.LITTLE_ENDIAN).put(data).rewind();
    int hash = 0x9747b28c ^ data.length;
    for (int count = data.length / 4; count > 0; count--) {
      int word = words.getInt() * MIX;
      hash = hash * MIX ^ (word ^ word >>> 24) * MIX;
    }
    if (data.length % 4 > 0) {
      hash = (hash ^ words.getInt()) * MIX;
    }
    hash = (hash ^ hash >>> 13) * MIX;
    return hash ^ hash >>> 15;
  }
}
