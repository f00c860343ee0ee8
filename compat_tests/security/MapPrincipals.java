import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.HexFormat;
import org.apache.kafka.common.security.ssl.SslPrincipalMapper;

/** Reads lines of rules and a certificate, both in hex, and prints the user's name in hex, "none" or "error". */
public class MapPrincipals {
    public static void main(String[] arguments) throws Exception {
        HexFormat hex = HexFormat.of();
        CertificateFactory certificates = CertificateFactory.getInstance("X.509");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            String rules = new String(hex.parseHex(words[0]), StandardCharsets.UTF_8);
            var certificate = (X509Certificate) certificates.generateCertificate(new ByteArrayInputStream(hex.parseHex(words[1])));
            try {
                String name = SslPrincipalMapper.fromRules(rules).getName(certificate.getSubjectX500Principal().getName());
                System.out.println(hex.formatHex(name.getBytes(StandardCharsets.UTF_8)));
            } catch (java.io.IOException noRuleApplies) {
                System.out.println("none");
            } catch (RuntimeException badRule) {
                System.out.println("error");
            }
        }
    }
}
