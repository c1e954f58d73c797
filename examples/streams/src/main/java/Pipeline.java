import static java.lang.System.getenv;

import org.apache.kafka.streams.StreamsBuilder;

/** Copies one topic to another, exactly once. */
public final class Pipeline {
  public static void main(String[] arguments) {
    var builder = new StreamsBuilder();
    builder.stream(getenv("ONECOPY_INPUT_TOPIC")).to(getenv("ONECOPY_OUTPUT_TOPIC"));
    Application.run(builder);
  }
}
