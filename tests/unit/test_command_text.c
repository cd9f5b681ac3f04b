// Which parts of a command line are masked.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/command_text.h"
#include "base/vector.h"

struct example {
    const char *given;
    const char *expected;
};

// | parts the words.
static const struct example word_examples[] = {
    { "app|--password|a b|--port|80", "app --password *** --port 80" },
    { "app|--password=a b&c|x", "app '--password=***' x" },
    { "app|--db-passwd|-x|--api-key=x|-token|x", "app --db-passwd *** --api-key=*** -token ***" },
    { "app|--password|--verbose", "app --password --verbose" },
    { "java|-Dssl.keyStorePassword=x|-DapiKey=x", "java -Dssl.keyStorePassword=*** -DapiKey=***" },
    { "env|AWS_SECRET_ACCESS_KEY=x|PGPASSWORD=x|A=b",
      "env AWS_SECRET_ACCESS_KEY=*** PGPASSWORD=*** A=b" },
    { "env|FOO_TOKEN=x|GH_TOKEN_2=x|TOKEN_PROD=x|GITHUB_PAT=x|app",
      "env FOO_TOKEN=*** GH_TOKEN_2=*** TOKEN_PROD=*** GITHUB_PAT=*** app" },
    { "make|API_KEY_EU+=x|JWT?=x|all", "make API_KEY_EU+=*** JWT?=*** all" },
    { "sh|-c|exec env A_TOKEN_B='a b' app", "sh -c 'exec env A_TOKEN_B=*** app'" },
    { "docker|--env=TOKEN=a b|login|-p|x", "docker '--env=TOKEN=***' login -p ***" },
    { "psql|postgres://me:p@ss@db:5432/a@b", "psql postgres://***@db:5432/a@b" },
    { "git|https://x@example.org/a|redis://:a/b#c@h",
      "git https://***@example.org/a redis://***@h" },
    { "app|--to=amqp://me:1a/3x@h|--auth=x://a", "app --to=amqp://***@h --auth=***" },
    { "app|me:x@tcp(h)/db", "app me:***@tcp(h)/db" },
    { "get|http://h/?a=1&access_token=x&b=2", "get http://h/?a=1&access_token=***&b=2" },
    { "curl|-u|me:x|-H|Authorization: Bearer x|h", "curl -u *** -H 'Authorization: ***' h" },
    { "curl|-fsSu|me:x|-sL|h", "curl -fsSu *** -sL h" },
    { "sh|-c|zip -rP x a.zip b", "sh -c 'zip -rP *** a.zip b'" },
    { "post|{\"password\":\"x y\"}", "post '{\"password\":***'" },
    { "sudo|/bin/mysql|-px|-p|db", "sudo /bin/mysql -p*** -p db" },
    { "sh|-c|app --password 'a b' && app '--secret=a b' -v",
      "sh -c 'app --password *** && app '--secret=***' -v'" },
    { "sh|-c|app \"--password\" a\\ b; ls", "sh -c 'app \"--password\" *** ls'" },
};

static const char *const harmless[] = {
    "cc1plus -quiet -I /usr/include -p password.c token.cc -o secret.o -std=c++17",
    "app --password-file /run/p --no-password db --max-tokens=5 --tokenizer bpe --keyboard us",
    "get http://h:8080/@scope/name git@example.org:a/b.git --user me -u me",
    "env TOKEN_FILE=/run/t MAX_TOKENS=5 KEYBOARD=us PATH=/bin cc -DKEY_SIZE=5",
    "postgres: me db 127.0.0.1(5432) SELECT",
};

static const struct example line_examples[] = {
    { "\"C:\\a b\\app.exe\" /password:x /token \"a b\" -v",
      "\"C:\\a b\\app.exe\" /password:*** /token *** -v" },
    { "cmd /c \"app --password \\\"a b\\\" -v\"", "cmd /c \"app --password *** -v\"" },
    { "app \"--password=a \\\" b\" -v", "app \"--password=***\" -v" },
    { "app Server=h;Pwd=x;A=b -v", "app Server=h;Pwd=*** -v" },
    { "app --password \"a b", "app --password ***" },
};

static void expect_words(const char *given, char separator, const char *expected)
{
    struct buffer words = { 0 };
    struct buffer text = { 0 };
    for (; *given; given++)
        buffer_add_byte(&words, *given == separator ? 0 : (uint8_t)*given);
    command_text_add_words(&text, buffer_bytes(&words));
    assert_string_equal(buffer_string(&text), expected);
    buffer_fini(&words);
    buffer_fini(&text);
}

static void expect_line(const char *given, const char *expected)
{
    struct buffer text = { 0 };
    command_text_add_line(&text, given);
    assert_string_equal(buffer_string(&text), expected);
    buffer_fini(&text);
}

static void test_secrets_are_masked(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(word_examples); i++)
        expect_words(word_examples[i].given, '|', word_examples[i].expected);
    for (size_t i = 0; i < COUNT_OF(line_examples); i++)
        expect_line(line_examples[i].given, line_examples[i].expected);
}

static void test_the_rest_is_kept(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        expect_words(harmless[i], ' ', harmless[i]);
        expect_line(harmless[i], harmless[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_secrets_are_masked),
        cmocka_unit_test(test_the_rest_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
