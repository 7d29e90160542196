import java.time.Duration;
import java.util.*;
import java.util.regex.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/** A worker on Apache's client, with the consumer group protocol. It prints each job's id, and stops at any input. */
public class JavaWorker {
  public static void main(String[] args) throws Exception {
    String brokers = args[0], namespace = args[1], type = args[2];
    Map<String, Object> reading = Map.of(
        "bootstrap.servers", brokers, "group.protocol", "consumer", "group.id", namespace + ".workers." + type,
        "client.id", "java-duewheel-holds", "isolation.level", "read_committed", "auto.offset.reset", "earliest",
        "enable.auto.commit", false);
    Map<String, Object> writing = Map.of("bootstrap.servers", brokers);
    try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
        var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
      consumer.subscribe(List.of(namespace + ".run." + type));
      while (System.in.available() == 0) {
        var records = consumer.poll(Duration.ofMillis(100));
        for (var record : records) {
          String json = record.value(), jobId = member(json, "job_id"), notBefore = member(json, "not_before");
          if (notBefore != null) Thread.sleep(Math.max(Long.parseLong(notBefore) - System.currentTimeMillis(), 0));
          String report = "{\"event\":\"attempt.succeeded\",\"job_id\":\"%s\",\"scheduled_time\":%s,\"token\":\"%s\"}"
              .formatted(jobId, member(json, "scheduled_time"), member(json, "token"));
          producer.send(new ProducerRecord<>(namespace + ".status", jobId, report)).get();
          System.out.println(jobId);
        }
        if (!records.isEmpty()) consumer.commitSync();
      }
    }
  }

  static String member(String json, String name) {
    Matcher match = Pattern.compile("\"" + name + "\":\"?([^\",]+)").matcher(json);
    return match.find() ? match.group(1) : null;
  }
}
