import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.File;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The orders that a test gives. The package's __init__.py says what each field means. */
public class Job {
    static final ObjectMapper JSON = new ObjectMapper().setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE);

    /** A record to send. */
    public static class Outgoing {
        public int partition;
        public String value;
    }

    public String bootstrap = System.getenv("KAFKA_BOOTSTRAP_SERVERS");
    public String topic, group, source, sink, transactionalId, newTopic, oldTopic, oldGroup;
    public Map<String, String> config = Map.of(), consumerConfig = Map.of(), codecs;
    public List<String> topics;
    public List<List<String>> records;
    public List<List<Outgoing>> rounds;
    public boolean idempotent;
    public long count = Long.MAX_VALUE, pauseMs;

    static Job read(String path) throws IOException {
        return JSON.readValue(new File(path), Job.class);
    }

    /** The settings of every connection, then these. */
    Map<String, Object> settings(Map<String, String> own) {
        Map<String, Object> settings = new HashMap<>(config);
        settings.put("bootstrap.servers", bootstrap);
        settings.putAll(own);
        return settings;
    }
}
