// Names the hexadecimal addresses on standard input, and prints one line of JSON for each:
// [FUNCTION_ADDRESS, [NAME, WHOLE_NAME, FILE, LINE, START_LINE]...], outermost frame first.
//
//     name_addresses [--unfold] IMAGE [SYMBOLS_FOLDER...]
//     name_addresses --kernel KALLSYMS
//
// Without --unfold, code that several functions share goes under one of them, as in other tools.
// The cache of names is used only if the environment sets its size.
#include <stdio.h>

#include "base/json.h"
#include "symbols/cache/cache.h"
#include "symbols/kernel.h"
#include "symbols/servers/downloads.h"
#include "symbols/symbolizer.h"

static void print_answer(const struct resolved_address *resolved, struct buffer *line)
{
    line->size = 0;
    json_begin_array(line, NULL);
    json_add_count(line, NULL, resolved->function_addr);
    for (size_t i = 0; i < resolved->count; i++) {
        const struct source_frame *frame = &resolved->frames[i];
        json_begin_array(line, NULL);
        json_add_text(line, NULL, frame->name);
        json_add_text(line, NULL, frame->full_name ? frame->full_name : frame->name);
        json_add_text(line, NULL, frame->file ? frame->file : "");
        json_add_count(line, NULL, frame->line);
        json_add_count(line, NULL, frame->start_line);
        json_end_array(line);
    }
    json_end_array(line);
    puts(buffer_string(line));
    fflush(stdout); // a test may wait for this answer before it asks again
}

static void answer_input(struct symbolizer *symbolizer, struct kernel_symbols *kernel, bool unfolds)
{
    struct resolved_address resolved;
    struct buffer line = { 0 };
    for (char text[64]; fgets(text, sizeof text, stdin);) {
        uint64_t addr = strtoull(text, NULL, 16);
        if (symbolizer)
            symbolizer_resolve(symbolizer, addr, &resolved);
        else
            kernel_symbols_resolve(kernel, addr, &resolved);
        if (unfolds)
            symbolizer_unfold(symbolizer, NULL, &resolved);
        print_answer(&resolved, &line);
    }
    buffer_fini(&line);
}

static int run(int argc, char **argv, struct symbol_cache *cache)
{
    if (argc == 3 && strcmp(argv[1], "--kernel") == 0) {
        struct kernel_symbols *kernel = kernel_symbols_open(argv[2], cache);
        answer_input(NULL, kernel, false);
        kernel_symbols_free(kernel);
        return 0;
    }
    bool unfolds = argc > 1 && strcmp(argv[1], "--unfold") == 0;
    argc -= unfolds;
    argv += unfolds;
    hst_error err = { 0 };
    struct image *image = NULL;
    if (argc < 2 || image_open(NULL, argv[1], ARCH_UNKNOWN, &err, &image) != HST_OK) {
        fprintf(stderr, "usage: name_addresses [--unfold] IMAGE [SYMBOLS_FOLDER...]\n%s\n",
                err.message);
        return 2;
    }
    struct symbol_search search = { (const char *const *)argv + 2, (size_t)argc - 2,
                                    .cache = cache };
    search.downloads = downloads_new(&(struct download_options){ 0 });
    struct symbolizer *symbolizer = symbolizer_new(image, &search);
    if (symbolizer)
        answer_input(symbolizer, NULL, unfolds);
    symbolizer_free(symbolizer);
    downloads_free(search.downloads);
    image_release(image);
    return symbolizer ? 0 : 2;
}

int main(int argc, char **argv)
{
    struct symbol_cache *cache = NULL;
    if (getenv(SYMBOL_CACHE_VARIABLE))
        symbol_cache_new(NULL, &cache);
    int status = run(argc, argv, cache);
    symbol_cache_free(cache);
    return status;
}
