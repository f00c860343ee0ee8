import java.nio.file.Files;
import java.util.List;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Named;

/** Kafka Streams: counts words, exactly once. Arguments: source topic, sink topic, then settings as name=value. */
public class WordCount {
    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.put("bootstrap.servers", System.getenv().getOrDefault("KAFKA_BOOTSTRAP_SERVERS", ""));
        settings.put("state.dir", Files.createTempDirectory("state").toString());
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0); // so that every step of a count reaches the sink
        for (String setting : List.of(arguments).subList(2, arguments.length)) {
            String[] parts = setting.split("=", 2);
            settings.put(parts[0], parts[1]);
        }

        var builder = new StreamsBuilder();
        builder.<String, String>stream(arguments[0])
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word, Grouped.as("words"))
                .count(Named.as("count"), Materialized.as("counts"))
                .toStream()
                .mapValues(String::valueOf)
                .to(arguments[1]);

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();

        // With an endpoint, it prints where an interactive query for each partition would go.
        while (settings.containsKey("application.server")) {
            if (streams.state() == KafkaStreams.State.RUNNING) {
                var owners = new TreeMap<Integer, Integer>();
                for (var instance : streams.streamsMetadataForStore("counts")) {
                    for (var partition : instance.topicPartitions()) {
                        if (partition.topic().endsWith("-repartition")) {
                            owners.put(partition.partition(), instance.port());
                        }
                    }
                }
                System.out.println(owners);
            }
            Thread.sleep(200);
        }
    }
}
