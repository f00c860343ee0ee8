import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes and reads ten records, prints the instance ids of both clients, and closes them when it gets input. */
public class Pushing {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings =
                Map.of("bootstrap.servers", arguments[0], "group.id", "billing", "auto.offset.reset", "earliest");
        Duration patience = Duration.ofSeconds(60);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            for (int sent = 0; sent < 10; sent++) {
                producer.send(new ProducerRecord<>("orders", "one")).get();
            }
            consumer.subscribe(List.of("orders"));
            for (int read = 0; read < 10; ) {
                read += consumer.poll(patience).count();
            }
            System.out.println(producer.clientInstanceId(patience) + " " + consumer.clientInstanceId(patience));
            while (System.in.available() == 0) {
                consumer.poll(Duration.ofMillis(50));
            }
        }
    }
}
