import static java.lang.System.getenv;

import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A driven sink that writes record by record. It exits on any error, and keeps no progress. */
public final class Transactional {
  public static void main(String[] arguments) throws Exception {
    Lines.say(Map.of("type", "hello", "version", 1));
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", getenv("ONECOPY_BOOTSTRAP"),
            "transactional.id", getenv("ONECOPY_ID"),
            "linger.ms", 0);
    var bytes = new ByteArraySerializer();
    var producer = new KafkaProducer<>(settings, bytes, bytes);
    producer.initTransactions();
    Lines.say(Map.of("type", "ready"));
    for (var line : Lines.input()) {
      switch (line.get("type").asText()) {
        case "begin" -> producer.beginTransaction();
        case "record" -> producer.send(Lines.record(line)).get();
        case "abort" -> {
          producer.abortTransaction();
          Lines.say(Map.of("type", "aborted", "batch", line.get("batch")));
        }
        default -> {
          producer.commitTransaction();
          Lines.say(Map.of("type", "committed", "batch", line.get("batch")));
        }
      }
    }
  }
}
