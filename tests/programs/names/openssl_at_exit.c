// A preloaded library that says whether OpenSSL still works after the `atexit` handlers have run.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

// After its clean-up, OpenSSL refuses to be initialized again.
__attribute__((destructor)) static void report(void)
{
    void *curl = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_NOLOAD);
    int (*init)(uint64_t options, const void *settings) =
        curl ? dlsym(curl, "OPENSSL_init_crypto") : NULL;
    if (init)
        fputs(init(0, NULL) ? "OpenSSL works\n" : "OpenSSL is gone\n", stderr);
}
