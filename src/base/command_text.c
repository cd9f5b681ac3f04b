// Masks the secrets of a command line. A word may itself be a script, as after `sh -c`, so words
// and lines are scanned alike. Where a value's end is in doubt, too much is masked.
#include "base/command_text.h"

#include "base/text.h"
#include "base/vector.h"

#define MASK "***"
#define SPACES " \t\r\n"
#define QUOTES "'\""

enum { LONGEST_NAME = 64, LONGEST_CREDENTIALS = 2048 };

// Options whose names do not say that they take a secret.
static const struct program_option {
    const char *program; // how its name begins
    const char *option;
    bool is_only_attached; // alone, it asks at the terminal
} program_options[] = {
    { "7z", "-p", true },        { "curl", "-u", false },           { "curl", "-U", false },
    { "curl", "--user", false }, { "curl", "--proxy-user", false }, { "ldap", "-w", false },
    { "login", "-p", false }, // as in `docker login`
    { "mariadb", "-p", true },   { "mongo", "-p", false },          { "mysql", "-p", true },
    { "redis-", "-a", false },   { "sqlcmd", "-P", false },         { "sshpass", "-p", false },
    { "unzip", "-P", false },    { "valkey-", "-a", false },        { "zip", "-P", false },
};

struct masker {
    struct buffer *out;
    uint32_t programs;    // a bit for each of `program_options` whose program has been named
    bool expects_secret;  // the last word ended with an option that takes one
    const char *start;    // of the word or line in hand
    const char *word_end; // where the first space of a word is, or its end; `start` for a line
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_name_character(char character)
{
    return (character >= 'a' && character <= 'z') || is_upper(character) ||
           (character >= '0' && character <= '9') || character == '-' || character == '_' ||
           character == '.';
}

static bool ends_with_any(const char *name, const char *const *endings)
{
    while (*endings && !text_ends_with(name, *endings))
        endings++;
    return *endings;
}

// As the environment's are spelled.
static bool is_variable_name(const char *start, size_t length)
{
    return *start != '-' && strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") >= length;
}

static bool is_secret_name(const char *start, size_t length)
{
    static const char *const parts[] = { "passw", "passphrase", "secret", "credential", NULL };
    static const char *const endings[] = {
        "pass",      "passin",  "passout",    "pwd",  "-pw",           "token",  "-key",   "apikey",
        "accesskey", "authkey", "privatekey", "auth", "authorization", "bearer", "cookie", "-sig",
        "signature", "-pat",    "-jwt",       NULL,
    };
    static const char *const harmless_endings[] = { "file", "path", "-dir", "stdin", "-fd", NULL };

    // apiKey, API_KEY and api.key all become -api-key.
    char name[2 * LONGEST_NAME + 2] = "-";
    size_t size = 1;
    for (size_t i = length > LONGEST_NAME ? length - LONGEST_NAME : 0; i < length; i++) {
        if (i > 0 && is_upper(start[i]) && start[i - 1] >= 'a')
            name[size++] = '-';
        if (is_upper(start[i]))
            name[size++] = (char)(start[i] - 'A' + 'a');
        else
            name[size++] = (char)(start[i] == '_' || start[i] == '.' ? '-' : start[i]);
    }
    if (text_starts_with(name, "---no-") || ends_with_any(name, harmless_endings))
        return false;
    for (const char *const *part = parts; *part; part++) {
        if (strstr(name, *part))
            return true;
    }
    // A variable often has more after the word that tells, as in GH_TOKEN_2 and API_KEY_PROD.
    bool is_variable = is_variable_name(start, length);
    while (is_variable && *name && !ends_with_any(name, endings))
        *strrchr(name, '-') = '\0';
    return ends_with_any(name, endings);
}

// As a shell reads it: up to a space outside quotes. \" may be a quote of an inner command.
static const char *skip_shell_word(const char *next)
{
    char quote = 0;
    bool is_inner = false;
    for (; *next && (quote || !is_one_of(*next, SPACES)); next++) {
        bool is_escaped = next[0] == '\\' && next[1];
        next += is_escaped;
        if (!quote && is_one_of(*next, QUOTES)) {
            quote = *next;
            is_inner = is_escaped;
        } else if (*next == quote && is_escaped == is_inner) {
            quote = 0;
        }
    }
    return next;
}

static const char *skip_to_quote(const char *next, char quote)
{
    for (; *next && *next != quote; next++)
        next += next[0] == '\\' && next[1];
    return next;
}

static char character_before(const struct masker *masker, const char *place)
{
    return (char)(place > masker->start ? place[-1] : ' ');
}

// The end of the value that begins at `value`, and belongs to `name`.
static const char *skip_value(const struct masker *masker, const char *name, const char *value)
{
    char before = character_before(masker, name);
    if (before == '?' || before == '&')
        return value + strcspn(value, name < masker->word_end ? "&" : "&" SPACES);
    if (name < masker->word_end)
        return value + strlen(value);
    const char *end = skip_shell_word(value);
    const char *quoted_end = is_one_of(before, QUOTES) ? skip_to_quote(value, before) : end;
    return quoted_end > end ? quoted_end : end;
}

// Adds the text up to `secret`, and the mask. Gives `end`, where scanning goes on.
static const char *mask(struct masker *masker, const char *from, const char *secret,
                        const char *end)
{
    buffer_add(masker->out, from, (size_t)(secret - from));
    if (end > secret)
        buffer_add_string(masker->out, MASK);
    return end;
}

// For an option that ends at `end`, with its value in the next word.
static const char *mask_next_word(struct masker *masker, const char *option, const char *end)
{
    const char *value = end + strspn(end, QUOTES);
    while (is_one_of(*value, SPACES) || text_starts_with(value, "\\\n"))
        value++;
    masker->expects_secret = !*value;
    return mask(masker, option, value,
                text_starts_with(value, "--") ? value : skip_shell_word(value));
}

// Each of the next three gives NULL if it has nothing to mask, and has added nothing.
static const char *mask_named_value(struct masker *masker, const char *name, const char *end)
{
    const char *sign = end + strspn(end, QUOTES "\\"); // as in JSON
    sign += is_one_of(*sign, "+?") && sign[1] == '=';  // as in a shell or a makefile
    bool is_option = *name == '-' || (character_before(masker, name) == '/' &&
                                      is_one_of(character_before(masker, name - 1), SPACES));
    bool has_sign = is_one_of(*sign, "=:");
    bool is_alone = is_option && (!*sign || is_one_of(*sign, SPACES));
    if ((!has_sign && !is_alone) || !is_secret_name(name, (size_t)(end - name)))
        return NULL;
    if (is_alone)
        return mask_next_word(masker, name, end);
    // A header's value has spaces, as in "Authorization: Bearer X".
    if (*sign == ':' && sign[1] == ' ')
        return mask(masker, name, sign + 2, sign + strlen(sign));
    return mask(masker, name, sign + 1, skip_value(masker, name, sign + 1));
}

// As -su ends with -u.
static bool ends_bundle(const char *name, const char *end, const struct program_option *known)
{
    return !known->is_only_attached && strlen(known->option) == 2 && name[1] != '-' &&
           end[-1] == known->option[1] && (!*end || is_one_of(*end, SPACES));
}

static const char *mask_program_option(struct masker *masker, const char *name, const char *end)
{
    for (size_t i = 0; masker->programs >> i; i++) {
        const struct program_option *known = &program_options[i];
        if (!(masker->programs >> i & 1) || !text_starts_with(name, known->option))
            continue;
        const char *value = name + strlen(known->option);
        if (!*value || is_one_of(*value, SPACES))
            return known->is_only_attached ? NULL : mask_next_word(masker, name, value);
        if (name[1] != '-' || *value == '=')
            return mask(masker, name, value + (*value == '='), skip_value(masker, name, value));
    }
    for (size_t i = 0; masker->programs >> i; i++) {
        if ((masker->programs >> i & 1) && ends_bundle(name, end, &program_options[i]))
            return mask_next_word(masker, name, end);
    }
    return NULL;
}

// scheme://CREDENTIALS@host, or user:PASSWORD@host. A password may hold a bare / or @.
static const char *mask_credentials(struct masker *masker, const char *name, const char *colon)
{
    bool has_scheme = text_starts_with(colon, "://");
    const char *secret = colon + (has_scheme ? strlen("://") : 1);
    const char *end = NULL;
    bool has_password = false;
    for (const char *next = secret; *next && next < secret + LONGEST_CREDENTIALS; next++) {
        bool ends_host = is_one_of(*next, "/\\?#");
        if (is_one_of(*next, SPACES) || (ends_host && (end || !has_password)))
            break;
        if (*next == '@')
            end = next;
        else if (*next == ':' && has_scheme) // unless a port follows
            has_password |= !is_one_of(next[1 + strspn(next + 1, "0123456789")], "/");
    }
    return end ? mask(masker, name, secret, end) : NULL;
}

static void note_program(struct masker *masker, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(program_options); i++) {
        const char *program = program_options[i].program;
        if (*name == *program && text_starts_with(name, program))
            masker->programs |= UINT32_C(1) << i;
    }
}

static const char *add_name(struct masker *masker, const char *name)
{
    const char *end = name;
    while (is_name_character(*end))
        end++;
    const char *next = NULL;
    if (*name == '-' && is_one_of(character_before(masker, name), SPACES QUOTES))
        next = mask_program_option(masker, name, end);
    if (!next && !text_starts_with(end, "://"))
        next = mask_named_value(masker, name, end);
    if (!next && *end == ':')
        next = mask_credentials(masker, name, end);
    if (next)
        return next;
    if (!*end || is_one_of(*end, SPACES QUOTES))
        note_program(masker, name);
    buffer_add(masker->out, name, (size_t)(end - name));
    return end;
}

static void add_text(struct masker *masker, const char *text, size_t first_word_length)
{
    masker->start = text;
    masker->word_end = text + first_word_length;
    masker->expects_secret = false;
    while (*text) {
        if (is_name_character(*text))
            text = add_name(masker, text);
        else
            buffer_add_byte(masker->out, (uint8_t)*text++);
    }
}

static void add_word(struct masker *masker, const char *word)
{
    if (masker->expects_secret && !text_starts_with(word, "--")) {
        masker->expects_secret = false;
        buffer_add_string(masker->out, MASK);
        return;
    }
    const char *quote = !*word || strpbrk(word, " \t") ? "'" : "";
    buffer_add_string(masker->out, quote);
    add_text(masker, word, strcspn(word, SPACES));
    buffer_add_string(masker->out, quote);
}

void command_text_add_words(struct buffer *out, struct bytes words)
{
    struct masker masker = { .out = out };
    struct buffer copy = { 0 };
    buffer_add(&copy, words.data, words.size);
    const char *text = buffer_string(&copy);
    for (size_t offset = 0; !copy.failed && offset < words.size;
         offset += strlen(text + offset) + 1) {
        if (offset)
            buffer_add_byte(out, ' ');
        add_word(&masker, text + offset);
    }
    out->failed |= copy.failed;
    buffer_fini(&copy);
}

void command_text_add_line(struct buffer *out, const char *line)
{
    add_text(&(struct masker){ .out = out }, line, 0);
}
