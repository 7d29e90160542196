package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.Map;

/** A client and a worker with a codec. test/ecosystem/sdks.test.ts checks what it prints, and what Kafka gets. */
public class Sealing implements Codec {
  private static final ObjectMapper JSON = new ObjectMapper();

  @Override
  public JsonNode encode(JsonNode value, String jobId, String kind) throws Exception {
    return JSON.createObjectNode().put("for", kind + " of " + jobId).put("sealed", JSON.writeValueAsBytes(value));
  }

  @Override
  public JsonNode decode(JsonNode value, String jobId, String kind) throws Exception {
    if (!value.path("for").asText().equals(kind + " of " + jobId)) {
      throw new IllegalArgumentException("it is not sealed");
    }
    return JSON.readTree(value.get("sealed").binaryValue());
  }

  private static final class Counting extends Sealing {
    private int count;

    @Override
    public JsonNode encode(JsonNode value, String jobId, String kind) {
      return JSON.valueToTree(++count);
    }
  }

  private static Object first(Job<String> job) throws InterruptedException {
    if (job.callback(String.class).isEmpty()) {
      job.checkpoint("plain checkpoint");
      return new WaitForCallback(Duration.ofMinutes(1));
    }
    job.followUp(Command.schedule("second", "plain follow-up").jobId("b").after("a"));
    return String.join(", ", job.payload(), job.lastCheckpoint(String.class).get(), job.callback(String.class).get());
  }

  public static void main(String[] arguments) throws Exception {
    Servers plain = Servers.fromEnvironment();
    Client client = new Client(plain.withCodec(new Sealing()));
    Duration patience = Duration.ofMinutes(2);
    try (Worker worker = new Worker(plain.withCodec(new Sealing()))) {
      worker.handle("first", String.class, 2, Sealing::first);
      worker.handle("second", String.class, 1, job -> job.resultOf("a", String.class) + ", " + job.payload()).start();
      client.send(Command.schedule("first", "plain payload").jobId("a"));
      client.send(Command.callback("a", "plain callback"));
      client.result("a", String.class, patience);
      System.out.println(client.result("b", String.class, patience));
      System.out.println(client.get("a").get().json().get("payload").asText());
      Command bad = Command.schedule("first", 1).jobId("bad").maxAttempts(2).with("backoff", Map.of("initial", "10ms"));
      new Client(plain).send(bad);
      try {
        client.result("bad", String.class, patience);
      } catch (NoResultException failed) {
        JsonNode job = new Client(plain).get("bad").get().json();
        System.out.println(job.get("end_code").asText() + " " + job.get("attempts"));
      }
    }
    try {
      client.get("bad");
    } catch (CodecException error) {
      System.out.println(error.code());
    }
    try {
      new Client(plain.withCodec(new Counting())).send(Command.schedule("first", 1).jobId("twice"));
    } catch (IllegalStateException error) {
      System.out.println("unrepeatable");
    }
  }
}
