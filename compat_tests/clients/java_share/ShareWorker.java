import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** The verb `work`. It is apart from JavaClient, which must also compile against a release without share groups. */
public class ShareWorker {
    public static void main(String[] arguments) throws Exception {
        Job job = Job.read(arguments[1]);
        var settings = job.settings(Map.of("group.id", job.group, "share.acknowledgement.mode", "explicit"));
        settings.putAll(job.consumerConfig);
        var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(job.topic));
        for (long since = now(), began = now(); ; since = began, began = now()) {
            var records = consumer.poll(Duration.ofMillis(100));
            if (records.isEmpty()) {
                continue;
            }
            List<long[]> got = new ArrayList<>();
            for (var each : records) {
                got.add(new long[] {each.offset(), each.deliveryCount().orElseThrow(), verdict(each).id});
            }
            print(Map.of("since", since, "got", got));
            Thread.sleep(job.pauseMs);
            records.forEach(each -> consumer.acknowledge(each, verdict(each)));
            var results = consumer.commitSync(Duration.ofSeconds(10));
            if (!results.isEmpty() && results.values().stream().allMatch(Optional::isEmpty)) {
                print(Map.of("confirmed", now()));
            }
        }
    }

    static AcknowledgeType verdict(ConsumerRecord<String, String> record) {
        boolean isFirst = record.deliveryCount().orElseThrow() == 1;
        return switch (record.key()) {
            case "reject" -> AcknowledgeType.REJECT;
            case "release" -> AcknowledgeType.RELEASE;
            case "release-once" -> isFirst ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT;
            default -> AcknowledgeType.ACCEPT;
        };
    }

    static long now() {
        return System.currentTimeMillis();
    }

    static void print(Object line) throws IOException {
        System.out.println(Job.JSON.writeValueAsString(line));
    }
}
