import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Run with {@code odradek run -- mvn test}, which sets both variables. */
class OrdersTest {
    private static final String BOOTSTRAP_SERVERS = System.getenv("KAFKA_BOOTSTRAP_SERVERS");
    private static final String ODRADEK_URL = System.getenv("ODRADEK_URL");
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    @BeforeEach
    void loseTheFirstReply() throws Exception {
        assertNotNull(ODRADEK_URL, "run this under `odradek run`, with Odradek's extra http installed");
        odradek("reset", "{}");
        odradek("create-topic", """
            {"name": "orders"}""");
        odradek("add-fault", """
            {"api": "Produce", "topic": "orders", "disconnect": "after", "times": 1}""");
    }

    @Test
    void aRetryIsStoredAgainWithoutIdempotence() throws Exception {
        assertEquals(1, offsetOfAnOrder(false));
    }

    @Test
    void aRetryIsRecognisedWithIdempotence() throws Exception {
        assertEquals(0, offsetOfAnOrder(true));
        odradek("wait-for-request", """
            {"api": "Produce", "count": 2}""");
    }

    private static long offsetOfAnOrder(boolean idempotent) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", BOOTSTRAP_SERVERS, "enable.idempotence", idempotent);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            return producer.send(new ProducerRecord<>("orders", "one teapot")).get().offset();
        }
    }

    private static void odradek(String command, String fields) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(ODRADEK_URL + "/v1/" + command))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(fields))
            .build();
        var response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        assertEquals(200, response.statusCode(), response.body());
    }
}
