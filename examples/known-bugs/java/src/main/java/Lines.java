import static java.lang.System.getenv;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.Iterator;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The driven protocol. */
final class Lines {
  private static final ObjectMapper JSON = new ObjectMapper();

  static Iterable<JsonNode> input() throws IOException {
    Iterator<JsonNode> lines = JSON.readerFor(JsonNode.class).readValues(System.in);
    return () -> lines;
  }

  static void say(Map<String, Object> line) {
    System.out.println(JSON.valueToTree(line).toString());
  }

  static ProducerRecord<byte[], byte[]> record(JsonNode line) throws IOException {
    return new ProducerRecord<>(
        getenv("ONECOPY_OUTPUT_TOPIC"),
        line.get("partition").asInt(),
        line.get("key").binaryValue(),
        line.get("value").binaryValue());
  }
}
