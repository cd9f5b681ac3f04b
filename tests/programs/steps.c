// steps MILLIONS: counts that far in `heavy`. In a guest of a busy host, a clock would count the
// time that was taken away too, and so leave little work to sample.
#include "work.h"

KEPT void heavy(long count)
{
    for (volatile long i = 0; i < count; i = i + 1)
        continue;
}

int main(int argc, char **argv)
{
    heavy((long)(argument(argc, argv, 1, 1) * 1e6));
    return 0;
}
