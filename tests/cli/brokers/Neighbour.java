import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsResult.ListOffsetsResultInfo;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Another user of a cluster, on Kafka's own client. It makes a topic and a group whose names are
 * close to onecopy's. Then, for each byte on its input, it prints one line about all that the
 * cluster holds.
 */
public class Neighbour {
    static final String NAME = "onecopy-neighbour";
    static final TopicPartition PARTITION = new TopicPartition(NAME, 0);

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "default.api.timeout.ms", 180_000);
        try (Admin admin = Admin.create(settings)) {
            admin.createTopics(List.of(new NewTopic(NAME, 1, (short) 1))).all().get();
            try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
                producer.send(new ProducerRecord<>(NAME, "mine")).get();
            }
            admin.alterConsumerGroupOffsets(NAME, Map.of(PARTITION, new OffsetAndMetadata(1))).all().get();
            while (System.in.read() >= 0) {
                System.out.println(survey(admin));
            }
        }
    }

    static String survey(Admin admin) throws Exception {
        var topics = new TreeSet<>(admin.listTopics().names().get());
        var groups = admin.listGroups().all().get().stream().map(group -> group.groupId()).sorted().toList();
        ListOffsetsResultInfo end = admin.listOffsets(Map.of(PARTITION, OffsetSpec.latest())).all().get().get(PARTITION);
        long position = admin.listConsumerGroupOffsets(NAME).partitionsToOffsetAndMetadata().get().get(PARTITION).offset();
        long strangers = admin.listTransactions().all().get().stream()
                .filter(transaction -> !transaction.transactionalId().startsWith("onecopy-")).count();
        return "topics %s, groups %s, end %d, position %d, ids without the prefix %d"
                .formatted(topics, groups, end.offset(), position, strangers);
    }
}
