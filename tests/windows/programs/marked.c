// Uses hotstack_marks.h. With -DLIBRARY it is a DLL, which ends a span that the program began.
#include "../../../include/hotstack_marks.h"
#include "work.h"

#ifdef LIBRARY

__declspec(dllexport) void finish(void)
{
    hst_mark("in library");
    hst_span_end();
}

#else

static KEPT void set_up(void)
{
    const volatile struct hst_marks_segment *segment =
        (void *)(uintptr_t)hst_marks_anchor_1.segment_addr;
    for (int i = 0; i < 20000 && !segment->reader; i++)
        work(1);
    work(150);
}

static KEPT void inside(void)
{
    work(60);
}

static KEPT void outside(void)
{
    work(60);
}

int main(int argc, char **argv)
{
    (void)argc;
    void (*finish)(void) = (void (*)(void))GetProcAddress(LoadLibraryA(argv[1]), "finish");
    hst_sampling_pause();
    say("pid", GetCurrentProcessId());
    set_up();
    hst_sampling_resume();
    for (int i = 0; i < 3; i++) {
        outside();
        hst_span_begin("request");
        inside();
        finish();
    }
    return 0;
}

#endif
