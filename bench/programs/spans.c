// Prints the nanoseconds that a span takes, as the median of many bursts. Each burst fits in a
// ring, and is followed by a rest in which a profiler can empty that.
#include <hotstack_marks.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BURSTS = 101, SPANS = 1000, REST_US = 15000 };

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    double costs_ns[BURSTS];
    for (int burst = 0; burst < BURSTS; burst++) {
        usleep(REST_US);
        double start_ns = now_ns();
        for (int i = 0; i < SPANS; i++) {
            hst_span_begin("GET /api/orders");
            hst_span_end();
        }
        costs_ns[burst] = (now_ns() - start_ns) / SPANS;
    }
    qsort(costs_ns, BURSTS, sizeof *costs_ns, compare);
    printf("%f %d\n", costs_ns[BURSTS / 2], BURSTS * SPANS);
    return 0;
}
