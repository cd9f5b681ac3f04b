// Small methods that can only be reached as Main, outer, middle, inner, leaf. Prints its pid.
using System;
using System.Runtime.CompilerServices;

class Chain
{
    const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    static long sum;

    [MethodImpl(Kept)] static long leaf(long n) => n * 5 + sum;
    [MethodImpl(Kept)] static long inner(long n) => leaf(n) ^ n;
    [MethodImpl(Kept)] static long middle(long n) => inner(n) + 1;

    [MethodImpl(Kept)]
    static void outer()
    {
        for (int i = 0; i < 50000; i++)
            sum += middle(i);
    }

    static void Main()
    {
        for (long end = Environment.TickCount64 + 1000; Environment.TickCount64 < end;)
            outer();
        Console.WriteLine(Environment.ProcessId);
    }
}
