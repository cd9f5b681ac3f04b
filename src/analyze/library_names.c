// The names that each language keeps for its standard library.
#include "analyze/library_names.h"

#include "base/text.h"

static const char *const go_packages[] = {
    "archive",  "bufio",   "bytes",   "cmp",      "compress", "container", "context", "crypto",
    "database", "debug",   "embed",   "encoding", "errors",   "expvar",    "flag",    "fmt",
    "go",       "hash",    "html",    "image",    "index",    "internal",  "io",      "iter",
    "log",      "maps",    "math",    "mime",     "net",      "os",        "path",    "plugin",
    "reflect",  "regexp",  "runtime", "slices",   "sort",     "strconv",   "strings", "sync",
    "syscall",  "testing", "text",    "time",     "unicode",  "unique",    "vendor",  "weak",
};

// What GCC and LLVM add to the name of a C function such as `hash`.
static const char *const clone_suffixes[] = {
    ".part.", ".constprop.", ".isra.", ".cold", ".lto_priv.", ".llvm.",
};

static const char *const java_packages[] = {
    "java", "javax", "jdk", "sun", "com.sun", "com/sun", "kotlin", "kotlinx", "scala",
};

// A class does not say which jar it came from, so the commonest libraries go by their packages.
static const char *const java_libraries[] = {
    "akka",
    "ch.qos.logback",
    "clojure",
    "com.fasterxml",
    "com.google.common",
    "com.google.gson",
    "com.google.protobuf",
    "com.mysql",
    "com.zaxxer.hikari",
    "groovy",
    "io.grpc",
    "io.micrometer",
    "io.netty",
    "io.opentelemetry",
    "io.vertx",
    "jakarta",
    "okhttp3",
    "okio",
    "org.apache.catalina",
    "org.apache.commons",
    "org.apache.coyote",
    "org.apache.http",
    "org.apache.logging",
    "org.apache.tomcat",
    "org.codehaus.groovy",
    "org.eclipse.jetty",
    "org.hibernate",
    "org.junit",
    "org.postgresql",
    "org.slf4j",
    "org.springframework",
    "reactor",
};

static const char *const rust_crates[] = { "std::", "core::", "alloc::", "hashbrown::" };

// C and C++ reserve the names that start with two underscores.
static const char *const native_beginnings[] = {
    "std::", "boost::", "operator new", "operator delete", "__",
    "_int_", "_dl_",    "_IO_",         "_Unwind_",        "pthread_",
};

// Those that are often hot, or on every stack, in a static program.
static const char *const c_functions[] = {
    "_start",
    "_init",
    "_fini",
    "start_thread",
    "clone",
    "clone3",
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "memcpy",
    "memmove",
    "memset",
    "memcmp",
    "memchr",
    "strlen",
    "strcmp",
    "strchr",
    "qsort",
    "qsort_r",
    "read",
    "write",
    "syscall",
    "exit",
    "_Exit",
    "clock_gettime",
    "sysmalloc",
    "malloc_consolidate",
    "unlink_chunk",
    "msort_with_tmp",
};

static const char *const stub_beginnings[] = {
    "Builtin:",  "Builtins_", "BytecodeHandler:", "Stub:",
    "Handler:",  "RegExp:",   "RegExp.",          "StubRoutines",
    "I2C/C2I",   "vtable ",   "itable ",          "call_stub",
    "(program)", "(idle)",    "(root)",           "(garbage collector)",
};

static bool starts_with_any(const char *name, const char *const *beginnings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(name, beginnings[i]))
            return true;
    }
    return false;
}

// Gives what follows the package, which starts with a dot or a slash; or NULL.
static const char *skip_package(const char *name, const char *const *packages, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!text_starts_with(name, packages[i]))
            continue;
        const char *rest = name + strlen(packages[i]);
        if (*rest == '.' || *rest == '/')
            return rest;
    }
    return NULL;
}

static bool is_standard_go(const char *name)
{
    const char *rest = skip_package(name, go_packages, COUNT_OF(go_packages));
    if (!rest || starts_with_any(rest, clone_suffixes, COUNT_OF(clone_suffixes)))
        return false;
    // A module's path may begin with a host such as go.uber.org. Type arguments hold paths too.
    return *rest == '/' || rest[strcspn(rest, "/[")] != '/';
}

// A perf map has "int java.lang.String.length()" or "Ljava/lang/String;::length".
static bool is_standard_java(const char *name)
{
    const char *space = name + strcspn(name, " (<");
    if (*space == ' ')
        name = space + 1;
    if (*name == 'L')
        name++;
    return skip_package(name, java_packages, COUNT_OF(java_packages)) != NULL;
}

static bool is_from_other_crate(const char *type)
{
    type += strspn(type, "<&*[(");
    if (text_starts_with(type, "mut ") || text_starts_with(type, "dyn "))
        type += strlen("mut ");
    return type[strcspn(type, ":<> ")] == ':' &&
           !starts_with_any(type, rust_crates, COUNT_OF(rust_crates));
}

// A trait's method is <TYPE as TRAIT>::NAME, and is the user's if the type or the trait is.
static bool is_standard_rust(const char *name)
{
    if (*name != '<' || !strstr(name, ">::"))
        return starts_with_any(name, rust_crates, COUNT_OF(rust_crates));
    const char *trait = strstr(name, " as ");
    return !is_from_other_crate(name) && !(trait && is_from_other_crate(trait + strlen(" as ")));
}

static bool is_c_library(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(c_functions); i++) {
        if (strcmp(name, c_functions[i]) == 0)
            return true;
    }
    return text_ends_with(name, "@plt") ||
           starts_with_any(name, native_beginnings, COUNT_OF(native_beginnings));
}

bool name_is_in_standard_package(const char *name, const char *file)
{
    // Some of the runtime's assembly functions have no package.
    if (text_ends_with(file, ".s") && (strstr(file, "runtime/") || strstr(file, "/bytealg/")))
        return true;
    if (text_ends_with(file, ".go") || text_ends_with(file, ".s"))
        return is_standard_go(name);
    // The JVM makes the classes of method handles itself, with a file such as "LambdaForm$MH".
    if (text_starts_with(name, "java.lang.invoke."))
        return true;
    return (text_ends_with(file, ".java") || text_ends_with(file, ".kt") ||
            text_ends_with(file, ".scala")) &&
           (is_standard_java(name) ||
            skip_package(name, java_libraries, COUNT_OF(java_libraries)) != NULL);
}

bool name_is_library_function(const char *name, const char *full_name)
{
    // C++ has parameters in its full names, and anyone may call a namespace `core` there.
    bool is_cxx = full_name != name && strchr(full_name, '(') && !strchr(name, '(');
    return is_c_library(name) || (!is_cxx && is_standard_rust(name)) || is_standard_go(name) ||
           is_standard_java(name);
}

bool name_is_runtime_stub(const char *name)
{
    return strcmp(name, "Interpreter") == 0 ||
           starts_with_any(name, stub_beginnings, COUNT_OF(stub_beginnings));
}
