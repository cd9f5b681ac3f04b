// Tells a compiler's suffix from the last word of a dotted name, by the image's other symbols.
#include "symbols/demangle/demangle.h"
#include "symbols/symbol_table.h"

enum { MAX_DOUBTFUL_WORDS = 16 };

enum stem_use {
    STEM_IS_FUNCTION = 1, // some symbol has just that name
    STEM_IS_SCOPE = 2,    // some symbol is STEM.word, with a word that no compiler adds
};

static void note_use(struct map *uses, const char *stem, size_t length, enum stem_use use)
{
    uint64_t key = hash_bytes(stem, length);
    uint32_t known = map_get(uses, key);
    if (known != NO_INDEX)
        map_put(uses, key, known | use);
}

// Compilers number the functions that they make up, as in main._omp_fn.0, whose last word is then
// the number.
static void note_uses_by(struct map *uses, const char *name)
{
    size_t length = name_stem_length(name);
    note_use(uses, name, name_suffix_is_in_doubt(name, length) ? strlen(name) : length,
             STEM_IS_FUNCTION);
    while (length > 0 && name[length - 1] != '.')
        length--;
    if (length > 1 && !name_number_follows(name + length - 1))
        note_use(uses, name, length - 1, STEM_IS_SCOPE);
}

static void add_doubtful_stems(struct map *uses, const char *name)
{
    size_t length = name_stem_length(name);
    for (size_t i = 0; i < MAX_DOUBTFUL_WORDS && name_suffix_is_in_doubt(name, length); i++) {
        map_put(uses, hash_bytes(name, length), 0);
        length = name_stem_length_from(name, length + 1);
    }
}

static const char *name_at(struct symbol_table *table, size_t index)
{
    return table->symbols.items[symbol_table_extent(table, index)->value].name;
}

static void find_stem_uses(struct symbol_table *table)
{
    table->has_stem_uses = true;
    size_t count = table->extents.ranges.count;
    for (size_t i = 0; i < count; i++) {
        if (!name_is_mangled(name_at(table, i)))
            add_doubtful_stems(&table->stem_uses, name_at(table, i));
    }
    for (size_t i = 0; table->stem_uses.count && i < count; i++) {
        if (!name_is_mangled(name_at(table, i)))
            note_uses_by(&table->stem_uses, name_at(table, i));
    }
}

// A function's cold part always comes with the function. A numbered clone may be all that is left.
static bool is_compilers_suffix(struct symbol_table *table, const char *name, size_t length)
{
    if (!table->has_stem_uses)
        find_stem_uses(table);
    uint32_t uses = map_get(&table->stem_uses, hash_bytes(name, length));
    if (uses == NO_INDEX)
        uses = 0;
    const char *after_word = name + length + 1 + strcspn(name + length + 1, ".");
    return !(uses & STEM_IS_SCOPE) &&
           ((uses & STEM_IS_FUNCTION) || name_number_follows(after_word));
}

size_t symbol_table_stem_length(struct symbol_table *table, const char *name)
{
    size_t length = name_stem_length(name);
    for (size_t i = 0; i < MAX_DOUBTFUL_WORDS && name_suffix_is_in_doubt(name, length); i++) {
        if (is_compilers_suffix(table, name, length))
            break;
        length = name_stem_length_from(name, length + 1);
    }
    return length;
}
