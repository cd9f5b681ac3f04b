// For LD_PRELOAD. Holds up the checksum of any ELF file until the file "finished" exists.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

typedef unsigned long checksum(unsigned long crc, const unsigned char *bytes, unsigned size);

checksum crc32;

unsigned long crc32(unsigned long crc, const unsigned char *bytes, unsigned size)
{
    while (size >= 4 && memcmp(bytes, "\177ELF", 4) == 0 && access("finished", F_OK) != 0)
        usleep(10000);
    return ((checksum *)dlsym(RTLD_NEXT, "crc32"))(crc, bytes, size);
}
