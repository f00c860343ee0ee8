import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.URIParameter;
import java.util.HexFormat;
import java.util.Map;
import java.util.Properties;
import java.util.StringJoiner;
import javax.security.auth.login.Configuration;

/** Prints what Java reads in the files 0 to N-1 of a folder: a line of KEY=VALUE in hex for each, or "refused". */
public class LoadFiles {
    public static void main(String[] arguments) throws Exception {
        for (int number = 0; number < Integer.parseInt(arguments[2]); number++) {
            Path path = Path.of(arguments[1], Integer.toString(number));
            try {
                StringJoiner line = new StringJoiner(" ");
                (arguments[0].equals("jaas") ? jaas(path) : properties(path))
                    .forEach((key, value) -> line.add(hex((String) key) + "=" + hex((String) value)));
                System.out.println(line);
            } catch (IllegalArgumentException | java.security.NoSuchAlgorithmException refusal) {
                System.out.println("refused");
            }
        }
    }

    static Map<?, ?> properties(Path path) throws Exception {
        Properties properties = new Properties();
        try (Reader reader = Files.newBufferedReader(path)) {
            properties.load(reader);
        }
        return properties;
    }

    static Map<?, ?> jaas(Path path) throws Exception {
        Configuration file = Configuration.getInstance("JavaLoginConfig", new URIParameter(path.toUri()));
        return file.getAppConfigurationEntry("KafkaServer")[0].getOptions();
    }

    static String hex(String text) {
        StringBuilder digits = new StringBuilder();
        text.chars().forEach(unit -> digits.append(HexFormat.of().toHexDigits((char) unit)));
        return digits.toString();
    }
}
