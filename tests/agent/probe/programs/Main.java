// Threads, compiled code, native buffers, faults that the JVM handles, and a chosen exit status.
import java.util.stream.IntStream;
import java.util.zip.Deflater;

public class Main {
    static int compress(int seed) {
        Deflater deflater = new Deflater();
        deflater.setInput(("line " + seed).repeat(500).getBytes());
        deflater.finish();
        int length = deflater.deflate(new byte[4096]);
        deflater.end();
        return length;
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    public static void main(String[] arguments) {
        System.out.println(IntStream.range(0, 2000).parallel().map(Main::compress).sum());
        try {
            recurse(0);
        } catch (StackOverflowError error) {
            System.out.println("overflow");
        }
        System.gc();
        System.exit(3);
    }
}
