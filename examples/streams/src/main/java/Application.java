import static java.lang.System.getenv;

import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** Runs a topology with onecopy's broker, ids and timeouts. A fatal error ends the process. */
final class Application {
  static void run(StreamsBuilder builder) {
    var streams = new KafkaStreams(builder.build(), settings());
    streams.setStateListener(
        (state, before) -> {
          if (state == KafkaStreams.State.ERROR) {
            Runtime.getRuntime().halt(1);
          }
        });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static Properties settings() {
    int delivery = Integer.parseInt(getenv("ONECOPY_DELIVERY_TIMEOUT_MS"));
    var settings = new Properties();
    settings.put("bootstrap.servers", getenv("ONECOPY_BOOTSTRAP"));
    settings.put("application.id", getenv("ONECOPY_ID"));
    settings.put("state.dir", getenv("ONECOPY_STATE_DIR"));
    settings.put("processing.guarantee", getenv().getOrDefault("GUARANTEE", "exactly_once_v2"));
    settings.put("commit.interval.ms", 100);
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);

    // The same after a restart, so the new process takes the old one's place in the group.
    settings.put("consumer.group.instance.id", "instance-" + getenv("ONECOPY_INSTANCE"));
    settings.put("consumer.session.timeout.ms", 6000);
    settings.put("consumer.heartbeat.interval.ms", 500);

    settings.put("producer.transaction.timeout.ms", getenv("ONECOPY_TRANSACTION_TIMEOUT_MS"));
    settings.put("producer.max.block.ms", getenv("ONECOPY_CALL_TIMEOUT_MS"));
    settings.put("producer.delivery.timeout.ms", delivery);
    // The client wants room within the delivery timeout for a request and for lingering.
    settings.put("producer.request.timeout.ms", delivery * 4 / 5);
    return settings;
  }
}
