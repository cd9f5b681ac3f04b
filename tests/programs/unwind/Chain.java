// Small methods that can only be reached as main, outer, middle, inner, leaf. Prints its pid.
public class Chain {
    static long sum;

    static long leaf(long n) { return n * 5 + sum; }
    static long inner(long n) { return leaf(n) ^ n; }
    static long middle(long n) { return inner(n) + 1; }

    static void outer() {
        for (int i = 0; i < 50000; i++)
            sum += middle(i);
    }

    public static void main(String[] arguments) {
        for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end;)
            outer();
        System.out.println(ProcessHandle.current().pid());
    }
}
