import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Apache Kafka's own client. Compiles against both reference releases. */
public class JavaClient {
    private static final OutputStream OUT = new BufferedOutputStream(System.out);
    private static final Duration POLL = Duration.ofSeconds(1);

    public static void main(String[] arguments) throws Exception {
        Job job = Job.read(arguments[1]);
        switch (arguments[0]) {
            case "produce" -> produce(job);
            case "consume" -> consume(job);
            case "send" -> send(job);
            case "receive" -> receive(job);
            case "transform" -> transform(job);
            case "administer" -> administer(job);
            case "describe" -> describe(job);
            default -> throw new IllegalArgumentException("unknown verb " + arguments[0]);
        }
        OUT.flush();
    }

    static void produce(Job job) throws Exception {
        for (var entry : job.codecs.entrySet()) {
            try (var producer = producer(job, Map.of("compression.type", entry.getValue()))) {
                List<Future<?>> sends = new ArrayList<>();
                for (var pair : job.records) {
                    sends.add(producer.send(new ProducerRecord<>(entry.getKey(), pair.get(0), pair.get(1))));
                }
                for (var send : sends) {
                    send.get();
                }
            }
        }
    }

    static void consume(Job job) throws IOException {
        try (var consumer = join(job, job.topics)) {
            for (long seen = 0; seen < job.count; ) {
                var records = consumer.poll(POLL);
                if (records.isEmpty()) {
                    continue;
                }
                for (var each : records) {
                    print(Map.of("topic", each.topic(), "partition", each.partition(), "offset", each.offset(),
                            "key", each.key(), "value", each.value()));
                }
                OUT.flush();
                seen += records.count();
                try {
                    consumer.commitSync();
                } catch (CommitFailedException | RebalanceInProgressException overtaken) {
                    System.err.println("the next owner reads these again: " + overtaken);
                }
            }
        }
    }

    static void send(Job job) throws InterruptedException {
        try (var producer = producer(job, Map.of("enable.idempotence", String.valueOf(job.idempotent)))) {
            for (var round : job.rounds) {
                for (var each : round) {
                    producer.send(new ProducerRecord<>(job.topic, each.partition, null, each.value), (place, error) ->
                            printAtOnce(error == null
                                    ? Map.of("value", each.value, "offset", place.offset())
                                    : Map.of("value", each.value, "error", error.toString())));
                    Thread.sleep(job.pauseMs);
                }
                producer.flush();
            }
        }
    }

    static void receive(Job job) {
        try (var consumer = join(job, List.of(job.topic))) {
            while (true) {
                var records = consumer.poll(POLL);
                for (var each : records) {
                    printAtOnce(Map.of("partition", each.partition(), "offset", each.offset(), "value", each.value()));
                }
                try {
                    if (!records.isEmpty()) {
                        consumer.commitSync();
                    }
                } catch (KafkaException failure) {
                    System.err.println("the commit failed: " + failure);
                }
            }
        }
    }

    static void transform(Job job) {
        try (var producer = producer(job, Map.of("transactional.id", job.transactionalId));
                var consumer = join(job, List.of(job.source))) {
            producer.initTransactions();
            for (int transactions = 0; ; ) {
                var records = consumer.poll(POLL);
                for (boolean done = records.isEmpty(); !done; ) {
                    producer.beginTransaction();
                    for (var each : records) {
                        String result = each.value().toUpperCase(Locale.ROOT);
                        producer.send(new ProducerRecord<>(job.sink, each.key(), result));
                    }
                    producer.sendOffsetsToTransaction(positionsAfter(records), consumer.groupMetadata());
                    producer.flush(); // or an abort would drop the records before the broker saw them
                    done = ++transactions % 3 != 2;
                    if (done) {
                        producer.commitTransaction();
                    } else {
                        producer.abortTransaction();
                    }
                }
            }
        }
    }

    static void administer(Job job) throws Exception {
        try (var admin = Admin.create(job.settings(Map.of()))) {
            var created = new NewTopic(job.newTopic, Optional.of(3), Optional.empty());
            admin.createTopics(List.of(created.configs(Map.of("cleanup.policy", "compact")))).all().get();
            admin.createPartitions(Map.of(job.topic, NewPartitions.increaseTo(8))).all().get();
            var change = new AlterConfigOp(new ConfigEntry("retention.ms", "7200000"), AlterConfigOp.OpType.SET);
            admin.incrementalAlterConfigs(Map.of(configOf(job.topic), List.of(change))).all().get();
            admin.deleteConsumerGroups(List.of(job.oldGroup)).all().get();
            admin.deleteTopics(List.of(job.oldTopic)).all().get();
        }
    }

    @SuppressWarnings("removal") // listGroups is newer than the older reference release
    static void describe(Job job) throws Exception {
        try (var admin = Admin.create(job.settings(Map.of()))) {
            var topic = admin.describeTopics(List.of(job.topic)).allTopicNames().get().get(job.topic);
            var config = admin.describeConfigs(List.of(configOf(job.topic))).all().get().get(configOf(job.topic));
            var offsets = admin.listConsumerGroupOffsets(job.group).partitionsToOffsetAndMetadata().get();
            print(Map.of(
                    "brokers", admin.describeCluster().nodes().get().size(),
                    "topics", admin.listTopics().names().get(),
                    "groups", admin.listConsumerGroups().all().get().stream().map(each -> each.groupId()).toList(),
                    "partitions", topic.partitions().size(),
                    "retention_ms", config.get("retention.ms").value(),
                    "committed", offsets.values().stream().mapToLong(OffsetAndMetadata::offset).sum()));
        }
    }

    private static KafkaProducer<String, String> producer(Job job, Map<String, String> own) {
        return new KafkaProducer<>(job.settings(own), new StringSerializer(), new StringSerializer());
    }

    private static KafkaConsumer<String, String> join(Job job, List<String> topics) {
        var settings = job.settings(Map.of("group.id", job.group, "auto.offset.reset", "earliest",
                "enable.auto.commit", "false", "isolation.level", "read_committed"));
        settings.putAll(job.consumerConfig);
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(topics);
        return consumer;
    }

    private static Map<TopicPartition, OffsetAndMetadata> positionsAfter(ConsumerRecords<String, String> records) {
        Map<TopicPartition, OffsetAndMetadata> positions = new HashMap<>();
        for (var each : records) {
            positions.put(new TopicPartition(each.topic(), each.partition()), new OffsetAndMetadata(each.offset() + 1));
        }
        return positions;
    }

    private static ConfigResource configOf(String topic) {
        return new ConfigResource(ConfigResource.Type.TOPIC, topic);
    }

    private static synchronized void printAtOnce(Map<String, Object> result) {
        try {
            print(result);
            OUT.flush();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static void print(Map<String, Object> result) throws IOException {
        OUT.write(Job.JSON.writeValueAsBytes(result));
        OUT.write('\n');
    }
}
