import java.io.FileReader;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** With each properties file given, writes a record and reads it back. Prints "ok" or the exception's name. */
public class Connect {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties settings = new Properties();
            try (var reader = new FileReader(file)) {
                settings.load(reader);
            }
            try {
                System.out.println(roundTrip(settings) ? "ok" : "another record came back");
            } catch (Exception failure) {
                Throwable cause = failure.getCause() == null ? failure : failure.getCause();
                System.out.println(cause.getClass().getSimpleName());
            }
        }
    }

    static boolean roundTrip(Properties settings) throws Exception {
        var partition = new TopicPartition("java-logins", 0);
        long offset;
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            offset = producer.send(new ProducerRecord<>(partition.topic(), 0, null, "hello")).get().offset();
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, offset);
            return consumer.poll(Duration.ofSeconds(60)).iterator().next().value().equals("hello");
        }
    }
}
