// Compiles Swept.early, has a collection free it, and fills its place with adapters, which the JVM
// makes for each new signature. The profiler, whose number is the argument, is stopped meanwhile.
import java.lang.invoke.MethodHandles;

public class Replaced {
    static class Signatures {
        static void a(long a, float b, long c, double d, int e, float f, long g, float h) {}
        static void b(float a, long b, float c, double d, int e, float f, long g, float h) {}
        static void c(double a, float b, long c, double d, int e, float f, long g, float h) {}
        static void d(int a, float b, long c, double d, int e, float f, long g, float h) {}
    }

    public static void main(String[] arguments) throws Throwable {
        Thread.sleep(100);
        Swept.signal("STOP", arguments[0]);
        try {
            Swept.runEarly();
            Swept.SITE.setTarget(MethodHandles.constant(int.class, 33));
            System.gc();
            System.gc();
            new Signatures();
        } finally {
            Swept.signal("CONT", arguments[0]);
        }
        Thread.sleep(200);
    }
}
