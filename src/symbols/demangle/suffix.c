// Knows the suffixes of GCC, LLVM and BOLT.
#include "symbols/demangle/suffix.h"

#include "base/text.h"
#include "symbols/demangle/demangle.h"

enum { MAX_SUFFIXES = 16 };

struct suffix {
    const char *word;
    bool needs_number;
    bool is_common_word; // that a person might give to a function
};

static const struct suffix suffixes[] = {
    { ".cold", .is_common_word = true },
    { ".eh", .is_common_word = true },
    { ".part", .needs_number = true, .is_common_word = true },
    { ".clone", .needs_number = true, .is_common_word = true },
    { ".specialized", .needs_number = true, .is_common_word = true },
    { ".llvm", .needs_number = true },
    { ".isra", .needs_number = true },
    { ".constprop", .needs_number = true },
    { ".lto_priv", .needs_number = true },
    { ".__uniq", .needs_number = true },
    { ".__part", .needs_number = true },
    { ".localalias", .needs_number = false },
};

static const struct suffix *suffix_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (text_starts_with(text, suffixes[i].word))
            return &suffixes[i];
    }
    return NULL;
}

bool name_number_follows(const char *text)
{
    return text[0] == '.' && text[1] >= '0' && text[1] <= '9';
}

static bool are_suffixes(const char *text, const char *end)
{
    for (size_t count = 0; text < end; count++) {
        const struct suffix *suffix = suffix_at(text);
        if (!suffix || count == MAX_SUFFIXES)
            return false;
        text += strlen(suffix->word);
        if (suffix->needs_number && !name_number_follows(text))
            return false;
        while (text < end && name_number_follows(text))
            text += 1 + strspn(text + 1, "0123456789ABCDEF");
    }
    return text == end;
}

// An @ means something else in MSVC's names, at the start of a fastcall one, in Go's paths, and in
// Zig's quoted names (Tree.@"a b") and OCaml's operators.
static const char *find_version(const char *name)
{
    const char *at = name[0] && name[0] != '?' ? strchr(name + 1, '@') : NULL;
    return at && at[-1] != '.' && !strpbrk(name, "/\"") ? at : NULL;
}

size_t name_stem_length_from(const char *name, size_t own_length)
{
    const char *end = memchr(name, 0, MAX_NAME_SIZE);
    if (!end)
        return MAX_NAME_SIZE;
    if (!name[strcspn(name, ".@")])
        return (size_t)(end - name);
    const char *version = find_version(name);
    if (version)
        end = version;
    for (const char *dot = name + own_length; (dot = strchr(dot, '.')) && dot < end; dot++) {
        if (dot > name && are_suffixes(dot, end))
            return (size_t)(dot - name);
    }
    return (size_t)(end - name);
}

size_t name_stem_length(const char *name)
{
    return name_stem_length_from(name, 0);
}

bool name_suffix_is_in_doubt(const char *name, size_t stem_length)
{
    if (stem_length >= MAX_NAME_SIZE || name[stem_length] != '.' || name_is_mangled(name))
        return false;
    const struct suffix *suffix = suffix_at(name + stem_length);
    return suffix && suffix->is_common_word;
}
