import static java.lang.System.getenv;
import static org.apache.kafka.streams.kstream.Suppressed.BufferConfig.unbounded;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;

/** Counts each user's clicks in windows of a minute, and writes a count when its window closes. */
public final class WindowedCount {
  public static void main(String[] arguments) {
    var text = Serdes.String();
    var builder = new StreamsBuilder();
    builder.stream(getenv("ONECOPY_INPUT_TOPIC"), Consumed.with(text, text))
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofMinutes(1)))
        .count(Materialized.as(Materialized.StoreType.IN_MEMORY))
        .suppress(Suppressed.untilWindowCloses(unbounded()))
        .toStream()
        .map((user, count) -> KeyValue.pair(user.key() + " " + user.window().startTime(), "" + count))
        .to(getenv("ONECOPY_OUTPUT_TOPIC"), Produced.with(text, text));
    Application.run(builder);
  }
}
