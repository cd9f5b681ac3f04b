// Prints what llvm-symbolizer does for the addresses on standard input: each frame's whole name,
// file and line, innermost first.
//
//     print_frames IMAGE
#include <inttypes.h>
#include <stdio.h>

#include "symbols/cache/cache.h"
#include "symbols/symbolizer.h"

static void print_frames(const struct resolved_address *resolved)
{
    for (size_t i = resolved->count; i-- > 0;) {
        const struct source_frame *frame = &resolved->frames[i];
        puts(frame->full_name ? frame->full_name : frame->name);
        printf("%s:%" PRIu32 "\n", frame->file ? frame->file : "??", frame->line);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct image *image;
    if (argc != 2 || image_open(NULL, argv[1], ARCH_UNKNOWN, NULL, &image) != HST_OK) {
        fputs("usage: print_frames IMAGE\n", stderr);
        return 2;
    }
    static char output[1 << 16];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    struct symbol_search search = { 0 };
    symbol_cache_new(NULL, &search.cache);
    struct symbolizer *symbolizer = symbolizer_new(image, &search);
    for (char text[64]; symbolizer && fgets(text, sizeof text, stdin);) {
        struct resolved_address resolved;
        symbolizer_resolve(symbolizer, strtoull(text, NULL, 16), &resolved);
        print_frames(&resolved);
    }
    symbolizer_free(symbolizer);
    symbol_cache_free(search.cache);
    image_release(image);
    return symbolizer ? 0 : 2;
}
