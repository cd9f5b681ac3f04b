// Pauses SECONDS: reads the clock under 60 frames in all, and times its own interruptions. Prints the
// microseconds for which it was held in each 10 ms, and then the date in milliseconds.

public class Pauses {
    static final long LEAST_PAUSE_NS = 1500;
    static final long WINDOW_NS = 10000000;
    static final int DEPTH = 52;

    static long watchClock(long durationNs) {
        long heldNs = 0;
        long earlier = System.nanoTime();
        for (long end = earlier + durationNs; earlier < end;) {
            long now = System.nanoTime();
            heldNs += now - earlier >= LEAST_PAUSE_NS ? now - earlier : 0;
            earlier = now;
        }
        return heldNs;
    }

    static long nest(int depth, long durationNs) {
        return depth > 2 ? nest(depth - 1, durationNs) : watchClock(durationNs);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20000; i++)
            nest(DEPTH, 1000);
        long[] heldNs = new long[(int) (Double.parseDouble(arguments[0]) * 1e9 / WINDOW_NS)];
        for (int i = 0; i < heldNs.length; i++)
            heldNs[i] = nest(DEPTH, WINDOW_NS);
        StringBuilder line = new StringBuilder();
        for (long held : heldNs)
            line.append(held / 1e3).append(' ');
        System.out.println(line.append(System.currentTimeMillis()));
    }
}
