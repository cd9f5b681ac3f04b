// Names an address, deletes a file, resets the reader of symbols, and names the address again.
// Prints each answer's innermost function and file, and between them "reset" or "kept".
//
//     reset_reader IMAGE HEXADECIMAL_ADDRESS FILE_TO_DELETE
#include <stdio.h>

#include "symbols/symbol_reader.h"

static void print_answer(struct symbol_reader *reader, uint64_t link_addr)
{
    struct resolved_address resolved;
    symbol_reader_resolve(reader, link_addr, &resolved);
    struct source_frame frame =
        resolved.count ? resolved.frames[resolved.count - 1] : (struct source_frame){ "" };
    printf("%s %s\n", frame.name, frame.file ? frame.file : "");
}

int main(int argc, char **argv)
{
    static const struct symbol_search search = { 0 };
    struct symbol_reader reader = { .search = &search };
    if (argc != 4 || image_open(NULL, argv[1], ARCH_UNKNOWN, NULL, &reader.image) != HST_OK)
        return 2;
    uint64_t link_addr = strtoull(argv[2], NULL, 16);
    symbol_reader_find_files(&reader);
    print_answer(&reader, link_addr);
    int status = remove(argv[3]);
    puts(symbol_reader_reset(&reader) ? "reset" : "kept");
    print_answer(&reader, link_addr);
    symbol_reader_fini(&reader);
    return status != 0;
}
