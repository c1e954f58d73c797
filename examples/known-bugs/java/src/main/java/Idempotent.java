import static java.lang.System.getenv;

import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A driven sink that keeps one idempotent producer, and reports each send that fails. */
public final class Idempotent {
  public static void main(String[] arguments) throws Exception {
    Lines.say(Map.of("type", "hello", "version", 1));
    var bytes = new ByteArraySerializer();
    var producer = new KafkaProducer<>(settings(), bytes, bytes);
    Lines.say(Map.of("type", "ready"));
    for (var line : Lines.input()) {
      var type = line.get("type").asText();
      if (type.equals("record")) {
        try {
          producer.send(Lines.record(line)).get();
        } catch (ExecutionException failure) {
          Lines.say(Map.of("type", "failed", "id", line.get("id"), "reason", failure.getMessage()));
        }
      } else if (type.equals("commit")) {
        Lines.say(Map.of("type", "committed", "batch", line.get("batch")));
      }
    }
  }

  private static Properties settings() {
    int delivery = Integer.parseInt(getenv("ONECOPY_DELIVERY_TIMEOUT_MS"));
    var settings = new Properties();
    settings.put("bootstrap.servers", getenv("ONECOPY_BOOTSTRAP"));
    settings.put("security.protocol", getenv("ONECOPY_SECURITY_PROTOCOL"));
    settings.put("enable.idempotence", true);
    settings.put("linger.ms", 0);
    settings.put("max.block.ms", getenv("ONECOPY_CALL_TIMEOUT_MS"));
    settings.put("delivery.timeout.ms", delivery);
    settings.put("request.timeout.ms", delivery * 4 / 5);
    if (getenv("ONECOPY_CA_FILE") != null) {
      settings.put("ssl.truststore.type", "PEM");
      settings.put("ssl.truststore.location", getenv("ONECOPY_CA_FILE"));
    }
    return settings;
  }
}
