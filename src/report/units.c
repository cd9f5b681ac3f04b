// Formats counts, times and shares.
#include "report/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct figure figure_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = { 0 };
    char *out = figure.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

struct figure figure_time(double time_ns)
{
    static const char *const units[] = { "ns", "us", "ms", "s" };
    size_t unit = 0;
    double value = time_ns;
    for (; unit + 1 < COUNT_OF(units) && fabs(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == 0 ? 0 : (fabs(value) < 99.95) + (fabs(value) < 9.995);
    struct figure figure = { "0" };
    if (value != 0)
        snprintf(figure.text, sizeof figure.text, fabs(value) < 1e12 ? "%.*f %s" : "%.*e %s",
                 decimals, value, units[unit]);
    return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part > 0 && percent < 0.05)
        return (struct figure){ "<0.1%" };
    if (part < whole && percent > 99.9)
        percent = 99.9;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", percent);
    return figure;
}

struct figure figure_weight(const struct profile *profile, uint64_t weight)
{
    uint64_t period = profile->info.period ? profile->info.period : 1;
    if (profile_period_ns(profile))
        return figure_time((double)weight * (double)period);
    return figure_count(weight > UINT64_MAX / period ? UINT64_MAX : weight * period);
}
