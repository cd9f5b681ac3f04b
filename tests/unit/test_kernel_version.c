// Which kernels the bpf source may run on, by the names that distributions give them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "capture/linux/bpf/kernel_version.h"

#define DEBIAN "#1 SMP PREEMPT_DYNAMIC Debian "
#define UBUNTU "#40-Ubuntu SMP PREEMPT_DYNAMIC Tue Nov 14 14:18:00 UTC 2023"
#define PLAIN "#1 SMP PREEMPT_DYNAMIC Wed Jun 28 18:00:00 UTC 2023"

static const struct kernel_names unsafe[] = {
    { "6.1.0-9-amd64", DEBIAN "6.1.27-1 (2023-05-08)", "" },
    { "6.0.0-0.deb11.6-amd64", DEBIAN "6.0.12-1~bpo11+1 (2022-12-19)", "" },
    { "6.1.0-kali9-amd64", DEBIAN "6.1.27-1kali1 (2023-05-12)", "" },
    { "6.3.0-1-amd64", DEBIAN "6.3.7-1 (2023-06-12)", "" },
    { "5.19.0-50-generic", UBUNTU, "Ubuntu 5.19.0-50.50-generic 5.19.17\n" },
    { "6.2.0-39-generic", UBUNTU, "Ubuntu 6.2.0-39.40-generic 6.2.16\n" },
    { "6.1.0-1015-oem", UBUNTU, "Ubuntu 6.1.0-1015.15-oem 6.1.34\n" },
    { "6.2.16-3-pve", "#1 SMP PREEMPT_DYNAMIC PVE 6.2.16-3 (2023-06-17T05:58Z)", "" },
    { "6.2.9-300.fc38.x86_64", PLAIN, "" },
    { "6.1.25-37.47.amzn2023.x86_64", PLAIN, "" },
    { "6.3.9-arch1-1", PLAIN, "" },
    { "6.1.35-0-lts", PLAIN, "" },
    { "5.19", PLAIN, "" },
};

static const struct kernel_names in_doubt[] = {
    { "6.1.0-1036-oem", UBUNTU, "" },
    { "6.1.0-50-custom", PLAIN, "" },
    { "6.1.0", "#1 SMP Debian 12.2.40-14", "" },
    { "6.1.0-1-amd64", DEBIAN, " " },
    { "6.1.20", DEBIAN "6.1.38-4 (2023-08-08)", "" },
    { "5.14.0-284.11.1.el9_2.x86_64", PLAIN, "" },
    { "2.6.61-9-amd64", DEBIAN "6.1.27-1 (2023-05-08)", "" },
    { "", "", "" },
};

static const struct kernel_names safe[] = {
    { "6.1.0-10-amd64", DEBIAN "6.1.37-1 (2023-07-03)", "" },
    { "6.1.0-37-cloud-amd64", DEBIAN "6.1.140-1 (2025-05-22)", "" },
    { "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)", "" },
    { "6.3.0-2-amd64", DEBIAN "6.3.11-1 (2023-07-01)", "" },
    { "6.12.38+deb13-amd64", DEBIAN "6.12.38-1 (2025-07-16)", "" },
    { "6.1.0-1036-oem", UBUNTU, "Ubuntu 6.1.0-1036.36-oem 6.1.57\n" },
    { "6.8.0-31-generic", UBUNTU, "Ubuntu 6.8.0-31.31-generic 6.8.1\n" },
    { "5.15.0-91-generic", UBUNTU, "Ubuntu 5.15.0-91.101-generic 5.15.131\n" },
    { "6.1.38-59.109.amzn2023.x86_64", PLAIN, "" },
    { "5.14.0-503.11.1.el9_5.x86_64", PLAIN, "" },
    { "6.6.87.2-microsoft-standard-WSL2", PLAIN, "" },
    { "6.4.0-150600.21-default", PLAIN, "" },
    { "6.1.36", PLAIN, "" },
    { "6.3.10", PLAIN, "" },
    { "7.1.0", PLAIN, "" },
};

static void assert_refused(const struct kernel_names *kernels, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hst_error err;
        if (kernel_version_check(kernels[i], &err) != HST_UNSUPPORTED)
            fail_msg("%s is not refused", kernels[i].release);
        assert_non_null(strstr(err.message, "freeze"));
    }
}

static void kernels_with_the_bug_are_refused(void **state)
{
    (void)state;
    assert_refused(unsafe, COUNT_OF(unsafe));
}

static void kernels_that_may_have_it_are_refused(void **state)
{
    (void)state;
    assert_refused(in_doubt, COUNT_OF(in_doubt));
}

static void kernels_without_it_pass(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(safe); i++) {
        if (kernel_version_check(safe[i], NULL) != HST_OK)
            fail_msg("%s is refused", safe[i].release);
    }
}

static void the_reason_gives_the_true_patch_level(void **state)
{
    (void)state;
    hst_error err;
    kernel_version_check(unsafe[0], &err);
    assert_non_null(strstr(err.message, "Linux 6.1.27 "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_with_the_bug_are_refused),
        cmocka_unit_test(kernels_that_may_have_it_are_refused),
        cmocka_unit_test(kernels_without_it_pass),
        cmocka_unit_test(the_reason_gives_the_true_patch_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
