import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** A Connect source that writes 1 to `limit` to `topic`, going on from the offset that the worker has kept for it. */
public class CountingConnector extends SourceConnector {
    private Map<String, String> settings;

    @Override
    public String version() {
        return "1";
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef()
                .define("topic", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "Where to write")
                .define("limit", ConfigDef.Type.LONG, ConfigDef.Importance.HIGH, "The last number");
    }

    @Override
    public void start(Map<String, String> settings) {
        this.settings = settings;
    }

    @Override
    public Class<? extends Task> taskClass() {
        return Counter.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int maxTasks) {
        return List.of(settings);
    }

    @Override
    public void stop() {}

    public static class Counter extends SourceTask {
        private static final Map<String, String> SOURCE = Map.of("source", "numbers");
        private String topic;
        private long last, limit;

        @Override
        public String version() {
            return "1";
        }

        @Override
        public void start(Map<String, String> settings) {
            topic = settings.get("topic");
            limit = Long.parseLong(settings.get("limit"));
            Map<String, Object> kept = context.offsetStorageReader().offset(SOURCE);
            last = kept == null ? 0 : (Long) kept.get("last");
        }

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            List<SourceRecord> records = new ArrayList<>();
            while (last < limit) {
                last++;
                records.add(new SourceRecord(SOURCE, Map.of("last", last), topic, Schema.INT64_SCHEMA, last));
            }
            if (records.isEmpty()) {
                Thread.sleep(100); // the worker calls again at once
            }
            return records;
        }

        @Override
        public void stop() {}
    }
}
