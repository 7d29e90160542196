import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Apache's own client. It prints what we wrote to one topic, and writes to another in every codec. */
public class JavaPeer {
  public static void main(String[] args) throws Exception {
    String brokers = args[0], ours = args[1], theirs = args[2];

    Map<String, Object> reading = Map.of(
        "bootstrap.servers", brokers, "isolation.level", "read_committed", "auto.offset.reset", "earliest");
    try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer())) {
      var partition = new TopicPartition(ours, 0);
      consumer.assign(List.of(partition));
      for (long end = Long.parseLong(args[3]); consumer.position(partition) < end; ) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          var header = new String(record.headers().lastHeader("h").value());
          System.out.println(record.key() + " " + header + " " + record.timestamp() + " " + record.value());
        }
      }
    }

    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      Map<String, Object> writing = Map.of(
          "bootstrap.servers", brokers, "compression.type", codec, "batch.size", 500000, "transactional.id", theirs);
      try (var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
        producer.initTransactions();
        producer.beginTransaction();
        producer.send(new ProducerRecord<>(theirs, codec, "aborted")).get();
        producer.abortTransaction();
        producer.beginTransaction();
        // Long enough to span several of snappy's and lz4's blocks.
        producer.send(new ProducerRecord<>(theirs, codec, "\u00e9".repeat(100000)));
        producer.send(new ProducerRecord<>(theirs, codec, null));
        producer.commitTransaction();
      }
    }
  }
}
