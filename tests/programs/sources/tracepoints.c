// tracepoints SCENE COUNT: hits tracepoints a known number of times.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noinline, noipa)) static void

static int count;

// The call fails at once, but only after its tracepoint.
STEP sync_often(int times)
{
    for (int i = 0; i < times; i++)
        fsync(-1);
}

STEP in_main(void)
{
    sync_often(3 * count);
    getpid();
}

STEP in_child(void)
{
    sync_often(count);
    _exit(0);
}

static void *in_thread(void *unused)
{
    sync_often(2 * count);
    return unused;
}

static void sync_everywhere(void)
{
    pthread_t thread;
    if (fork() == 0)
        in_child();
    pthread_create(&thread, NULL, in_thread, NULL);
    in_main();
    pthread_join(thread, NULL);
    wait(NULL);
}

static void wait_until_blocked(int stat_fd)
{
    for (char text[256] = ""; !strstr(text, ") S "); usleep(100))
        text[pread(stat_fd, text, sizeof text - 1, 0)] = 0;
}

static int pipe_fds[2];
static _Atomic int reader_stat_fd;
static _Atomic int bytes_read;

static void *read_bytes(void *unused)
{
    reader_stat_fd = open("/proc/thread-self/stat", O_RDONLY);
    for (char byte; read(pipe_fds[0], &byte, 1) == 1;)
        bytes_read++;
    return unused;
}

STEP wake_reader(void)
{
    if (write(pipe_fds[1], "x", 1) != 1)
        abort();
}

static void wake_often(void)
{
    pthread_t thread;
    if (pipe(pipe_fds) != 0 || pthread_create(&thread, NULL, read_bytes, NULL) != 0)
        abort();
    for (int i = 0; i < count; i++) {
        while (!reader_stat_fd || bytes_read < i)
            usleep(100);
        wait_until_blocked(reader_stat_fd);
        wake_reader();
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    count = atoi(argv[2]);
    if (strcmp(argv[1], "wake") == 0)
        wake_often();
    else
        sync_everywhere();
    return 0;
}
