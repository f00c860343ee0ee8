import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools one after another in one JVM, which saves a second or two for each.
 *
 * <p>A line of input is a class, its standard input and its arguments. The answer is a line with its exit status, its
 * standard output and its standard error. All but the status are in base64, with commas between them.
 */
public class ToolRunner {
    private static String answer;

    public static void main(String[] unused) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream answers = System.out;
        for (String line = orders.readLine(); line != null; line = orders.readLine()) {
            run(Arrays.stream(line.split(",", -1)).map(Base64.getDecoder()::decode).toList());
            answers.println(answer);
            answers.flush();
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(List<byte[]> order) throws Exception {
        ByteArrayOutputStream out = new ByteArrayOutputStream(), err = new ByteArrayOutputStream();
        List<Runnable> hooks = new ArrayList<>();
        answer = null;
        System.setIn(new ByteArrayInputStream(order.get(1)));
        System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
        Exit.setShutdownHookAdder((name, hook) -> hooks.add(hook));
        Exit.setExitProcedure((status, message) -> {
            end(status, out, err);
            throw new Error("exit");
        });
        String[] words = order.stream().map(word -> new String(word, StandardCharsets.UTF_8)).toArray(String[]::new);
        try {
            Object arguments = Arrays.copyOfRange(words, 2, words.length);
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, arguments);
            end(0, out, err);
        } catch (InvocationTargetException thrown) {
            thrown.getCause().printStackTrace();
            end(1, out, err);
        }
        hooks.forEach(Runnable::run);
    }

    /** Only the first end counts: a tool may catch the error that stands for its exit, and print it. */
    private static void end(int status, ByteArrayOutputStream out, ByteArrayOutputStream err) {
        if (answer == null) {
            Base64.Encoder base64 = Base64.getEncoder();
            answer = status + "," + base64.encodeToString(out.toByteArray()) + "," + base64.encodeToString(err.toByteArray());
        }
    }
}
