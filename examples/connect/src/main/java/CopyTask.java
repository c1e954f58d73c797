import static org.apache.kafka.connect.data.Schema.OPTIONAL_BYTES_SCHEMA;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Gives each record with its position, which Connect commits in the same transaction. */
public final class CopyTask extends SourceTask {
  private KafkaConsumer<byte[], byte[]> consumer;
  private String output;

  @Override
  public void start(Map<String, String> settings) {
    output = settings.get("to");
    // Each worker has its own way to the source.
    var source = System.getenv("ONECOPY_BOOTSTRAP");
    consumer =
        new KafkaConsumer<>(
            Map.of(
                "bootstrap.servers", source,
                "isolation.level", "read_committed",
                "auto.offset.reset", "earliest"),
            new ByteArrayDeserializer(),
            new ByteArrayDeserializer());
    var partitions =
        consumer.partitionsFor(settings.get("from")).stream()
            .map(info -> new TopicPartition(info.topic(), info.partition()))
            .toList();
    consumer.assign(partitions);
    for (var partition : partitions) {
      var stored = context.offsetStorageReader().offset(name(partition.partition()));
      consumer.seek(partition, stored == null ? 0 : (Long) stored.get("next"));
    }
  }

  @Override
  public List<SourceRecord> poll() {
    var copies = new ArrayList<SourceRecord>();
    for (var record : consumer.poll(Duration.ofMillis(500))) {
      copies.add(
          new SourceRecord(
              name(record.partition()),
              Map.of("next", record.offset() + 1),
              output,
              OPTIONAL_BYTES_SCHEMA,
              record.key(),
              OPTIONAL_BYTES_SCHEMA,
              record.value()));
    }
    return copies;
  }

  private static Map<String, String> name(int partition) {
    return Map.of("partition", Integer.toString(partition));
  }

  @Override
  public void stop() {
    if (consumer != null) {
      consumer.close();
    }
  }

  @Override
  public String version() {
    return "1";
  }
}
