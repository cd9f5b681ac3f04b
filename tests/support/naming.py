"""Names addresses with our symbolizer and with llvm-symbolizer, and compares the answers."""

import contextlib
import http.server
import json
import os.path
import random
import re
import threading
from collections import defaultdict, namedtuple
from pathlib import Path

from .programs import PROGRAMS, compile_program
from .running import need, run, tool, unavailable

Frame = namedtuple("Frame", "name whole file line start_line")
Answer = namedtuple("Answer", "function_addr frames")
Symbol = namedtuple("Symbol", "addr size name")

CLONE_SUFFIX = re.compile(r"(\.(cold|isra|part|constprop|lto_priv|llvm|localalias)(\.[0-9]+)*)+$")


def _lines_of(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def name_addresses(image, addresses, *words, **options):
    output = run(tool("name_addresses"), image, *words, input=_lines_of(addresses), **options)
    rows = map(json.loads, output.stdout.splitlines())
    return [Answer(row[0], [Frame(*frame) for frame in row[1:]]) for row in rows]


def names_at(image, address, *words, **options):
    [answer] = name_addresses(image, [address], *words, **options)
    return [frame.name for frame in answer.frames]


def code_symbols(image):
    """The function symbols, in order of address. A size is 0 where the format has none."""
    rows = re.findall(r"^(\w+) (?:(\w\w+) )?[tTwWi] (.*)$", run("nm", "-nS", image).stdout, re.M)
    return [Symbol(int(addr, 16), int(size or "0", 16), name) for addr, size, name in rows]


def symbol_named(image, name):
    return next(symbol for symbol in code_symbols(image) if symbol.name == name)


def every_address(symbols):
    return [symbol.addr + offset for symbol in symbols for offset in range(symbol.size)]


def inline_chains(image):
    """The distinct tuples of names, outermost first, over all the code of a small program."""
    answers = name_addresses(image, every_address(code_symbols(image)))
    return {tuple(frame.name for frame in answer.frames) for answer in answers}


def build_inlined(folder, compiler="gcc", **options):
    return compile_program("names/inlined.c", folder, PROGRAMS / "names/other_unit.c",
                           compiler=compiler, **options)


def build_id_of(image):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", image).stdout)[1]


def system_debug_file(image):
    build_id = build_id_of(image)
    path = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    if not path.exists():
        unavailable(f"the debug file of {image} is not installed")
    return path


def split_debug_file(program, link):
    """Strips the program, and gives its debug file, to which `link` adds a debug link."""
    debug_file = program.with_name("separate.dbg")
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), program)
    return debug_file


@contextlib.contextmanager
def serving(folder):
    """Serves a folder on loopback. Gives its URL, and a list of the paths that were asked for."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=str(folder))

        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def spread_addresses(symbols, count, seed=1):
    """Addresses spread evenly over the bytes of the functions."""
    sizes = {symbol.addr: symbol.size for symbol in symbols if symbol.size}
    choose = random.Random(seed)
    starts = choose.choices(list(sizes), weights=list(sizes.values()), k=count)
    return [start + choose.randrange(sizes[start]) for start in starts]


def llvm_chains(image, addresses, *flags):
    """For each address, its (name, file, line) triples, outermost first, with names mangled."""
    need("llvm-symbolizer")
    output = run("llvm-symbolizer", "--no-demangle", "--output-style=JSON", f"--obj={image}",
                 *flags, input=_lines_of(addresses)).stdout
    return [[(frame["FunctionName"], frame["FileName"], frame["Line"])
             for frame in reversed(json.loads(line)["Symbol"])] for line in output.splitlines()]


def demangled(names):
    """What binutils makes of each name, in the form of our whole names."""
    need("c++filt")
    names = list(names)
    stems = "".join(CLONE_SUFFIX.sub("", name.split("@")[0]) + "\n" for name in names)
    return dict(zip(names, run("c++filt", "--no-verbose", input=stems).stdout.splitlines()))


class Comparison:
    """Counts the addresses at which llvm-symbolizer has the same functions, files and lines.

    Two spellings are the same function if they are aliases in the symbol table, or if llvm's is
    the last part of our qualified one.
    """

    def __init__(self, image, symbols, count, reference=None, folders=()):
        self.addresses = spread_addresses(symbols, count)
        self.ours = name_addresses(image, self.addresses, *folders)
        self.theirs = llvm_chains(reference or image, self.addresses)
        self.readable = demangled({frame[0] for chain in self.theirs for frame in chain}
                                  | {symbol.name for symbol in symbols})
        self.places = defaultdict(set)
        for symbol in symbols:
            self.places[self.readable[symbol.name]].add(symbol.addr)
        self.differences = [
            (hex(address), answer.frames, chain)
            for address, answer, chain in zip(self.addresses, self.ours, self.theirs, strict=True)
            if len(answer.frames) != len(chain)
            or not all(map(self._same_frame, answer.frames, chain))]

    def _same_name(self, frame, name):
        name = self.readable[name]
        return (name in (frame.whole, frame.name) or frame.name.endswith("::" + name)
                or name == "__GI_" + frame.name or self.places[name] & self.places[frame.whole])

    def _same_frame(self, frame, theirs):
        name, file, line = theirs
        # llvm-symbolizer puts a relative compilation folder, as Debian's builds have, in twice.
        file = re.sub(r"^(\./.+/)\1", r"\1", file)
        # With no line, llvm-symbolizer offers the name of the object's source file.
        same_file = line == 0 or os.path.normpath(frame.file) == os.path.normpath(file)
        return self._same_name(frame, name) and frame.line == line and same_file

    @property
    def agreement(self):
        return 100 - 100 * len(self.differences) / len(self.addresses)

    @property
    def inlined_share(self):
        return 100 * sum(len(answer.frames) > 1 for answer in self.ours) / len(self.ours)

    def __str__(self):
        return "\n".join(f"{address}\n  ours {ours}\n  llvm {theirs}"
                         for address, ours, theirs in self.differences[:5])
