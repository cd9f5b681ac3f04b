"""Root records another user's process, which controls every file that it names."""

import os
import struct
import time

import pytest
from support import AS_NOBODY, compile_text, hotstack, need_root, record
from support.scenes import at_gate, attached, built_text, kernel_sources, open_gate

NOBODY = 65534

# Runs a loop from anonymous memory at a known address, with a trap in place of its perf map.
GENERATOR = """
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/stat.h>
    #include <unistd.h>
    #include "work.h"
    int main(int argc, char **argv)
    {
        char map[64];
        snprintf(map, sizeof map, "/tmp/perf-%d.map", getpid());
        puts(map);
        if (strcmp(argv[1], "fifo") == 0 ? mkfifo(map, 0666) : symlink(argv[1], map))
            return 1;
        const char loop[] = "\\xff\\xcf\\x75\\xfc\\xc3"; // dec %edi; jnz back; ret
        void (*code)(int) = mmap((void *)0x70000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        memcpy(code, loop, sizeof loop);
        while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < 0.3)
            code(1000000);
    }"""


def plant(path, contents, mode):
    """A file that is older than its process is ignored, whatever its rights. This one never is."""
    path.write_bytes(contents)
    path.chmod(mode)
    in_an_hour = time.time() + 3600
    os.utime(path, (in_an_hour, in_an_hour))
    return path


@pytest.fixture(autouse=True)
def as_root():
    need_root("to have more rights than the target")


@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
@pytest.mark.parametrize("trap", ["secret", "fifo", "/dev/zero"])
def test_a_perf_map_cannot_lead_to_a_secret_or_hang_us(tmp_path, source, trap):
    secret = plant(tmp_path / "secret", b"70000000 100 the_password\n", 0o600)
    program = built_text(GENERATOR)
    recording = record(tmp_path, *AS_NOBODY, program, secret if trap == "secret" else trap,
                       source=source, timeout=60)
    os.unlink(recording.stdout.strip())
    assert recording.share("[generated]") > 50
    assert recording.count("the_password") == 0


@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
@pytest.mark.parametrize("mode, is_read", [(0o644, True), (0o600, False)])
def test_a_target_that_gives_up_root_loses_its_rights(tmp_path, source, mode, is_read):
    names = plant(tmp_path / "names", b"70000000 100 the_name\n", mode)
    text = GENERATOR.replace("char map[64];", f"spend(0.1); setuid({NOBODY}); char map[64];")
    program = built_text(text.replace("< 0.3", "< 1.0"), "-w")
    recording = record(tmp_path, program, names, source=source)
    os.unlink(recording.stdout.strip())
    assert recording.count("the_name" if is_read else "[generated]") > 100
    assert recording.count("[generated]" if is_read else "the_name") == 0


@kernel_sources
@pytest.mark.parametrize("mode, is_read", [(0o644, True), (0o600, False)])
def test_so_does_one_that_is_gone_before_we_look(tmp_path, source, mode, is_read):
    names = plant(tmp_path / "names", b"70000000 100 the_name\n", mode)
    gate = 'puts("ready"); fflush(stdout); getchar();'
    text = GENERATOR.replace("char map[64];", f"{gate} setuid({NOBODY}); char map[64];")
    program = built_text(text.replace("< 0.3", "< 0.05"), "-w")
    with at_gate(program, names) as target, attached(tmp_path, source, target) as profiler:
        with profiler.frozen():
            open_gate(target)
            assert target.wait() == 0
        recording = profiler.finish()
        os.unlink(target.stdout.read().strip())
    assert recording.count("the_name" if is_read else "[generated]") > 0
    assert recording.count("[generated]" if is_read else "the_name") == 0


@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
@pytest.mark.parametrize("trap", ["public", "secret", "fifo", "/dev/zero"])
def test_a_jitdump_cannot_lead_to_a_secret_or_hang_us(tmp_path, source, trap):
    load = struct.pack("<2I4Q", 1, 1, 0x70000000, 0x70000000, 4, 1) + b"the_name\0" + bytes(4)
    dump = (struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) +
            struct.pack("<IIQ", 0, 16 + len(load), 1) + load)
    for name, mode in (("public", 0o644), ("secret", 0o600)):
        plant(tmp_path / name, dump, mode)
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "own").mkdir()
    os.chown(tmp_path / "own", NOBODY, NOBODY)
    # A runtime announces its file by mapping it. This one then puts the trap under that name.
    setting = """
        FILE *dump = fopen("own/jit-1.dump", "w+");
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        unlink("own/jit-1.dump");
        if (symlink(argv[1], "own/jit-1.dump"))
            return 1;
        """
    start, end = GENERATOR.index("char map[64]"), GENERATOR.index("const char loop")
    program = built_text(GENERATOR[:start] + setting + GENERATOR[end:])
    recording = record(tmp_path, *AS_NOBODY, program, tmp_path / trap, source=source, timeout=60)
    assert recording.share("the_name" if trap == "public" else "[generated]") > 50
    assert trap == "public" or recording.count("the_name") == 0


def test_a_source_path_cannot_put_a_secret_in_the_page(tmp_path):
    def listing_and_page_size(mode):
        (tmp_path / "secret.c").chmod(mode)
        page = tmp_path / "page.html"
        hotstack("view", recording.path, "--no-open", "-o", page)
        listing = hotstack("annotate", recording.path, "--function", "main").stdout
        return listing, page.stat().st_size

    (tmp_path / "secret.c").write_text(f"the password is {os.urandom(4000).hex()}\n" * 3)
    program = compile_text(f"""
        #include "work.h"
        #line 1 "{tmp_path}/secret.c"
        int main(void) {{ spend(0.2); }}""", tmp_path)
    recording = record(tmp_path, *AS_NOBODY, program)
    public, public_size = listing_and_page_size(0o644)
    private, private_size = listing_and_page_size(0o600)
    assert "the password" in public and "the password" not in private
    # The page is compressed, and the file is mostly random bytes.
    assert private_size < public_size - 4000


def test_a_binary_that_is_emptied_under_us_does_no_harm(tmp_path):
    library = compile_text('#include "work.h"\nvoid inside(void) { spend(0.1); }', tmp_path,
                           "-shared", "-fPIC", name="library.c", output="library.so")
    os.chown(library, NOBODY, NOBODY)
    host = compile_text("""
        #include <dlfcn.h>
        #include <unistd.h>
        #include "work.h"
        int main(int argc, char **argv)
        {
            void *library = dlopen(argv[1], RTLD_NOW);
            ((void (*)(void))dlsym(library, "inside"))();
            dlclose(library);
            if (truncate(argv[1], 0))
                return 1;
            spend(0.3);
        }""", tmp_path)
    recording = record(tmp_path, *AS_NOBODY, host, library)
    assert recording.info["complete"]
    assert recording.count("main") >= 250
