"""Reads and writes the profile file, from docs/file-format.md alone.

It checks the specification against the program, and makes synthetic profiles:

    profile = Profile(rate_hz=1000, command="demo")
    worker = profile.thread("worker", tid=7, pid=7)
    profile.sample("main;parse", 20)                  # names, root first
    hot = profile.frame(("outer", "a.c", 10), ("inlined", "a.h", 3), module=profile.module("/a"))
    profile.sample(["main", hot], 5, thread=worker, waiting=True)
    live = profile.add_series("inuse_space", "bytes")
    profile.sample("main;load", 4096, series=live)
    profile.save(tmp_path / "demo.hst")
"""

import re
import struct
import zlib
from collections import Counter, defaultdict
from pathlib import Path

MAGIC = b"\x89HST\r\n\x1a\n"
HEADER = MAGIC + struct.pack("<I", 1)
HEADER_WITH_REQUIRED_CHUNKS = MAGIC + struct.pack("<I", 2)
(STRINGS, INFO, RUNS, PROCESSES, THREADS, MODULES, MAPPINGS, FUNCTIONS, FRAMES, STACKS, SAMPLES,
 END, RENAMED_FRAMES, SERIES, SERIES_SAMPLES, FREES, RESIDENT, WAKEUPS) = range(1, 19)
SPANS, SPAN_LOSSES = 21, 22
ENDED, OPEN, MARK, PAUSE = range(4)
REQUIRED = 2**31
MAX_ROWS = 65536
MASK = 2**64 - 1
NEXT_FRAME, OTHER_FRAME = 8, 9
BLOCKED, READY, BLOCKED_OR_WOKEN = 1, 2, 3
BY_THREAD, BY_TIMER, BY_INTERRUPT, BY_KERNEL_THREAD, BY_OTHER_PROCESS = range(5)
WAKEUP_FIELDS = "thread time_ns length_ns waker waker_thread waker_stack".split()

# "$" marks a string, and "#" one that is stored as its plain number.
FIELDS = {
    INFO: "$command $source $system $event $caveat period rate_hz wall timed start_unix_ns "
          "duration_ns cpu_ns lost exit_status origin_unix_ns",
    RUNS: "start_ns end_ns",
    PROCESSES: "pid parent run $name arch start_ns end_ns owner uid gid "
               "#command #title follows_exec",
    THREADS: "process tid $name start_ns end_ns",
    MODULES: "$path $name kind arch build_id base_link_addr file_size modified_ns language role",
    MAPPINGS: "process module start_addr end_addr bias time_ns",
    FUNCTIONS: "$name $full_name $file start_line module nameless",
}
SERIES_FIELDS = "$name $unit $event period rate_hz wall lost".split()
CHANGING = (INFO, RUNS, PROCESSES, THREADS)


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def fold(difference):
    difference &= MASK
    return (difference << 1 ^ -(difference >> 63)) & MASK


def unfold(folded):
    return folded >> 1 ^ -(folded & 1)


def differences(values):
    return [fold(value - last) for last, value in zip((0, *values), values)]


def raw_chunk(kind, rows, body, expanded_size):
    head = struct.pack("<5I", kind, rows, len(body), expanded_size, zlib.crc32(body))
    return head + struct.pack("<I", zlib.crc32(head)) + body


def chunk(kind, rows, columns):
    """Each column is bytes, or a list of numbers."""
    columns = [c if isinstance(c, bytes) else b"".join(map(varint, c)) for c in columns]
    body = b""
    for column in columns:
        packed = zlib.compress(column, 1)[2:-4]
        stored = packed if len(packed) < len(column) else column
        body += varint(len(column)) + varint(len(stored)) + stored
    return raw_chunk(kind, rows, body, sum(map(len, columns)))


class Column:
    def __init__(self, data=b""):
        self.data, self.offset = data, 0

    def number(self):
        value = shift = 0
        while self.data:
            byte = self.data[self.offset]
            self.offset += 1
            value |= (byte & 0x7f) << shift
            shift += 7
            if byte < 0x80:
                break
        return value


def chunks(data):
    """Yields the end offset, type, row count and columns of each chunk of a whole file."""
    assert data.startswith((HEADER, HEADER_WITH_REQUIRED_CHUNKS))
    offset = len(HEADER)
    while offset < len(data):
        kind, rows, size, _, checksum, head_checksum = struct.unpack_from("<6I", data, offset)
        body = Column(data[offset + 24:offset + 24 + size])
        assert head_checksum == zlib.crc32(data[offset:offset + 20])
        assert checksum == zlib.crc32(body.data)
        columns = []
        while body.offset < size:
            expanded_size, stored_size = body.number(), body.number()
            stored = body.data[body.offset:body.offset + stored_size]
            body.offset += stored_size
            columns.append(stored if stored_size == expanded_size else zlib.decompress(stored, -15))
        offset += 24 + size
        yield offset, kind, rows, columns


def record(kind, /, **values):
    """A row with every field of its table."""
    blank = {name.lstrip("$#"): "" if name[0] in "$#" else b"" if name == "build_id" else 0
             for name in FIELDS[kind].split()}
    assert values.keys() <= blank.keys(), values
    return blank | values


class Profile:
    """Tables of dictionaries, with strings as text. Stacks are pairs of parent and frame."""

    def __init__(self, rate_hz=1000, complete=True, **info):
        period = 10**9 // rate_hz if rate_hz else 0
        self.info = record(INFO, **{"source": "perf", "timed": 1, "period": period,
                                    "rate_hz": rate_hz, **info})
        self.runs, self.processes, self.threads, self.mappings = [], [], [], []
        self.modules = [record(MODULES, kind=3)]
        self.functions = [record(FUNCTIONS, name="[truncated]")]
        self.frames = [{"module": 0, "is_call": 0, "link_addr": 0, "function_addr": 0,
                        "locations": [(0, "", 0)]}]
        self.stacks, self.samples = [], []
        self.wait_kinds, self.wakeups = {}, []  # the first is by the number of a sample
        self.series, self.default_series = [], 0  # the default one's samples are self.samples
        self.frees, self.resident = [], []  # these two are only read
        self.spans, self.span_losses = [], []
        self.complete = complete
        self._known = {("frame", "[truncated]"): 0}
        self._clocks = Counter()

    def _intern(self, table, key, row):
        if key not in self._known:
            self._known[key] = len(table)
            table.append(row)
        return self._known[key]

    def module(self, path, **fields):
        row = record(MODULES, **{"path": path, "name": path.rpartition("/")[2], **fields})
        return self._intern(self.modules, ("module", *row.values()), row)

    def function(self, name, **fields):
        row = record(FUNCTIONS, name=name, **fields)
        return self._intern(self.functions, ("function", *row.values()), row)

    def frame(self, *places, module=0, link_addr=0, function_addr=0, is_call=0):
        """A place is a name, or a name or function with a file and a line; outermost first."""
        locations = []
        for place in places:
            name, file, line = place if isinstance(place, tuple) else (place, "", 0)
            known = isinstance(name, int)
            locations.append((name if known else self.function(name, file=file, module=module),
                              file, line))
        row = {"module": module, "is_call": is_call, "link_addr": link_addr,
               "function_addr": function_addr, "locations": locations}
        return self._intern(self.frames, ("frame", repr(row)), row)

    def stack(self, frames):
        """From "a;b", or a list of names and frames; root first."""
        node = None
        for frame in frames.split(";") if isinstance(frames, str) else frames:
            if isinstance(frame, str):
                if ("frame", frame) not in self._known:
                    self._known["frame", frame] = self.frame(frame)
                frame = self._known["frame", frame]
            node = self._intern(self.stacks, ("stack", node, frame), (node, frame))
        return node

    def thread(self, name="main", tid=1, pid=1, process="program", run=0, **process_fields):
        """By default the process is root's, so that source files are read with our own rights."""
        row = record(PROCESSES, **{"pid": pid, "name": process, "run": run, "owner": 1,
                                   **process_fields})
        owner = self._intern(self.processes, ("process", *row.values()), row)
        while len(self.runs) <= run:
            self.runs.append(record(RUNS))
        return self._intern(self.threads, ("thread", owner, tid),
                            record(THREADS, process=owner, tid=tid, name=name))

    def add_series(self, name, unit):
        """One more beside the default, whose weights are plain amounts."""
        if not self.series:
            own = {key: self.info[key] for key in ("event", "period", "rate_hz", "wall", "lost")}
            self.series.append({"name": "", "unit": "", **own, "samples": []})
        self.series.append({"name": name, "unit": unit, "event": f"{name} ({unit})", "period": 1,
                            "rate_hz": 0, "wall": 0, "lost": 0, "samples": []})
        return self.series[-1]

    def sample(self, stack, weight=1, thread=None, waiting=False, time_ns=None, series=None):
        """Without a time, it follows the thread's last sample."""
        thread = self.thread() if thread is None else thread
        stack = stack if isinstance(stack, int) else self.stack(stack)
        if series is not None:
            series["samples"].append((time_ns or self._clocks[thread], weight, stack, thread, 0))
            return
        if time_ns is None:
            time_ns = self._clocks[thread] + weight * self.info["period"]
        self._clocks[thread] = time_ns
        self.info["duration_ns"] = max(self.info["duration_ns"], time_ns)
        self.info["wall"] |= waiting
        self.samples.append((time_ns, weight, stack, thread, int(waiting)))

    def span(self, name, start_ms, end_ms, thread=None, kind=ENDED):
        thread = self.thread() if thread is None else thread
        self.spans.append((thread, kind, name, round(start_ms * 10**6), round(end_ms * 10**6)))

    def wait(self, stack, weight, thread, kind, woken_by=None):
        """`woken_by` is a kind of waker, its thread or 0, and its stack."""
        self.wait_kinds[len(self.samples)] = kind
        self.sample(stack, weight, thread, waiting=True)
        if woken_by:
            waker, waker_thread, waker_stack = woken_by
            self.wakeups.append(dict(zip(WAKEUP_FIELDS, [
                thread, self._clocks[thread], weight * self.info["period"] - 1000, waker,
                waker_thread, self.stack(waker_stack)])))

    def names(self, node):
        """A stack as a tuple of bare names, root first."""
        names = []
        while node is not None:
            node, frame = self.stacks[node]
            names += [self.functions[function]["name"]
                      for function, _, _ in reversed(self.frames[frame]["locations"])]
        return tuple(reversed(names))

    def folded(self):
        """Weights by tuples of bare names, root first."""
        by_stack, weights = Counter(), Counter()
        for _, weight, stack, _, _ in self.samples:
            by_stack[stack] += weight
        for node, weight in by_stack.items():
            weights[self.names(node)] += weight
        return weights

    def tables(self):
        return {INFO: [self.info], RUNS: self.runs, PROCESSES: self.processes,
                THREADS: self.threads, MODULES: self.modules, MAPPINGS: self.mappings,
                FUNCTIONS: self.functions, FRAMES: self.frames, STACKS: self.stacks,
                SAMPLES: self.samples}

    def encode(self):
        return _Writer(self).encode()

    def save(self, path):
        Path(path).write_bytes(self.encode())
        return path


def load(path):
    return _Reader().decode(Path(path).read_bytes())


class _Codec:
    """The state that the writer and the reader keep in step."""

    def __init__(self, profile):
        self.profile = profile
        self.next = Counter()
        self.function_addrs, self.thread_times = Counter(), Counter()
        self.callees = defaultdict(lambda: [0] * 8)

    def expected_addr(self, index):
        function = self.profile.functions[index]
        offset = re.search(r"\+0x([0-9a-f]{1,16})\Z", function["name"])
        if self.function_addrs[index] or not function["nameless"] or not offset:
            return self.function_addrs[index]
        return self.profile.modules[function["module"]]["base_link_addr"] + int(offset[1], 16)

    def callees_of(self, parent):
        return self.callees[0 if parent is None else self.profile.stacks[parent][1]]

    def remember(self, callees, choice, frame):
        callees.pop(min(choice, 7))
        callees.insert(0, frame)
        self.next[FRAMES] = max(self.next[FRAMES], frame + 1)


class _Writer(_Codec):
    def __init__(self, profile):
        super().__init__(profile)
        self.strings = {"": 0, "[truncated]": 1}

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def reference(self, table, index):
        if index < self.next[table]:
            return 2 * index + 1
        distance, self.next[table] = index - self.next[table], index + 1
        return 2 * distance

    def record(self, kind, index, row, columns):
        if kind in CHANGING:
            columns[0].append(index)
        for column, name in zip(columns[kind in CHANGING:], FIELDS[kind].split()):
            value = row[name.lstrip("$#")]
            if name[0] == "$":
                column.append(value and 1 + self.reference(STRINGS, self.string(value)) or 0)
            elif name[0] == "#":
                column.append(self.string(value))
            else:
                column += [len(value), *value] if name == "build_id" else [value]

    def frame(self, frame, columns):
        functions = self.profile.functions
        real = frame["locations"][0][0]
        columns[0].append(2 * (len(frame["locations"]) - 1) + frame["is_call"])
        columns[1].append(frame["module"] ^ functions[real]["module"])
        columns[2].append(fold(frame["function_addr"] - self.expected_addr(real)))
        columns[3].append((frame["link_addr"] - frame["function_addr"]) & MASK)
        self.function_addrs[real] = frame["function_addr"]
        for function, file, line in frame["locations"]:
            columns[4].append(self.reference(FUNCTIONS, function))
            columns[5].append(self.string(file) ^ self.string(functions[function]["file"]))
            columns[6].append(fold(line - functions[function]["start_line"]))

    def stack(self, index, parent, frame, columns):
        callees = self.callees_of(parent)
        choice = (callees.index(frame) if frame in callees
                  else NEXT_FRAME if frame == self.next[FRAMES] else OTHER_FRAME)
        columns[0].append(0 if parent is None else index - parent)
        columns[1].append(choice)
        columns[2] += [frame] * (choice == OTHER_FRAME)
        self.remember(callees, choice, frame)

    def sample(self, index, sample, columns):
        time_ns, weight, stack, thread, waiting = sample
        step = self.profile.info["period"]
        columns[0][:] = [step, 1]
        columns[1].append(2 * thread + waiting)
        columns[2].append((weight - 1) & MASK)
        columns[3].append(fold(time_ns - self.thread_times[thread] - weight * step))
        columns[4].append(self.reference(STACKS, stack))
        if waiting and self.profile.wait_kinds:
            columns[5].append(self.profile.wait_kinds.get(index, 0))
        self.thread_times[thread] = time_ns

    def series_chunks(self):
        series = self.profile.series
        columns = [[self.string(row[name[1:]]) if name[0] == "$" else row[name] for row in series]
                   for name in SERIES_FIELDS]
        if series:
            yield chunk(SERIES, len(series), [[self.profile.default_series], *columns])
        for number, row in enumerate(series):
            for first in range(0, len(row["samples"]), MAX_ROWS):
                times, weights, stacks, threads, waits = zip(
                    *row["samples"][first:first + MAX_ROWS])
                yield chunk(SERIES_SAMPLES, len(times), [
                    [number], [2 * thread + waiting for thread, waiting in zip(threads, waits)],
                    [(weight - 1) & MASK for weight in weights], differences(times),
                    differences(stacks)])

    def span_chunks(self):
        if self.profile.spans:
            threads, kinds, names, starts, ends = zip(*self.profile.spans)
            yield chunk(SPANS, len(threads), [
                threads, kinds, [self.string(name) for name in names],
                [fold(start - last) for start, last in zip(starts, (0, *ends))],
                [end - start for start, end in zip(starts, ends)]])
        if self.profile.span_losses:
            yield chunk(SPAN_LOSSES, len(self.profile.span_losses), [self.profile.span_losses])

    def wakeup_chunks(self):
        for first in range(0, len(self.profile.wakeups), MAX_ROWS):
            rows = self.profile.wakeups[first:first + MAX_ROWS]
            columns = [[row[name] for row in rows] for name in WAKEUP_FIELDS]
            columns[1] = differences(columns[1])
            yield chunk(WAKEUPS, len(rows), columns)

    def encode(self):
        body = []
        for kind, table in self.profile.tables().items():
            for first in range(kind in (MODULES, FUNCTIONS, FRAMES), len(table), MAX_ROWS):
                rows, columns = table[first:first + MAX_ROWS], [[] for _ in range(16)]
                for index, row in enumerate(rows, first):
                    if kind == SAMPLES:
                        self.sample(index, row, columns)
                    elif kind == STACKS:
                        self.stack(index, *row, columns)
                    elif kind == FRAMES:
                        self.frame(row, columns)
                    else:
                        self.record(kind, index, row, columns)
                body.append(chunk(kind, len(rows), columns))
        body += self.series_chunks()
        body += self.span_chunks()
        body += self.wakeup_chunks()
        texts = [text.encode(errors="surrogateescape") + b"\0" for text in self.strings][2:]
        parts = [texts[first:first + MAX_ROWS] for first in range(0, len(texts), MAX_ROWS)]
        strings = [chunk(STRINGS, len(part), [b"".join(part)]) for part in parts]
        return b"".join([HEADER, *strings, *body, chunk(END, 0, []) * self.profile.complete])


class _Reader(_Codec):
    def __init__(self):
        super().__init__(Profile())
        self.strings = {"": 0, "[truncated]": 1}
        self.texts = list(self.strings)

    def reference(self, table, code):
        index = code // 2 if code & 1 else self.next[table] + code // 2
        self.next[table] = max(self.next[table], index + 1)
        return index

    def record(self, kind, columns):
        table = self.profile.tables()[kind]
        index = columns[0].number() if kind in CHANGING else len(table)
        row = {}
        for column, name in zip(columns[kind in CHANGING:], FIELDS[kind].split()):
            value = column.number()
            if name[0] == "$":
                value = self.texts[value and self.reference(STRINGS, value - 1)]
            elif name[0] == "#":
                value = self.texts[value]
            elif name == "build_id":
                value = bytes(column.number() for _ in range(value))
            row[name.lstrip("$#")] = value
        if index == len(table):
            table.append({})
        table[index].update(row)

    def frame(self, columns):
        functions = self.profile.functions
        shape, module, start, offset = (column.number() for column in columns[:4])
        locations = []
        for _ in range(shape // 2 + 1):
            function = self.reference(FUNCTIONS, columns[4].number())
            file = self.texts[columns[5].number() ^ self.strings[functions[function]["file"]]]
            locations.append((function, file,
                              functions[function]["start_line"] + unfold(columns[6].number())))
        real = locations[0][0]
        start = self.function_addrs[real] = (self.expected_addr(real) + unfold(start)) & MASK
        self.profile.frames.append({"module": module ^ functions[real]["module"],
                                    "is_call": shape & 1, "link_addr": (start + offset) & MASK,
                                    "function_addr": start, "locations": locations})

    def stack(self, columns):
        distance, choice = columns[0].number(), columns[1].number()
        parent = len(self.profile.stacks) - distance if distance else None
        callees = self.callees_of(parent)
        frame = (callees[choice] if choice < NEXT_FRAME
                 else self.next[FRAMES] if choice == NEXT_FRAME else columns[2].number())
        self.remember(callees, choice, frame)
        self.profile.stacks.append((parent, frame))

    def samples(self, rows, columns):
        step, unit = columns[0].number(), columns[0].number()
        for _ in range(rows):
            thread, waiting = divmod(columns[1].number(), 2)
            weight = (columns[2].number() + 1) & MASK
            elapsed_ns = (weight * step + unfold(columns[3].number())) * unit
            time_ns = self.thread_times[thread] = (self.thread_times[thread] + elapsed_ns) & MASK
            stack = self.reference(STACKS, columns[4].number())
            if waiting:
                self.profile.wait_kinds[len(self.profile.samples)] = columns[5].number()
            self.profile.samples.append((time_ns, weight, stack, thread, waiting))

    def series(self, rows, columns):
        self.profile.default_series = columns[0].number()
        series = self.profile.series
        series += [{"samples": []} for _ in range(rows - len(series))]
        for row in series:
            for column, name in zip(columns[1:], SERIES_FIELDS):
                value = column.number()
                row[name.lstrip("$#")] = self.texts[value] if name[0] == "$" else value

    def series_samples(self, rows, columns):
        samples = self.profile.series[columns[0].number()]["samples"]
        time_ns = stack = 0
        for _ in range(rows):
            thread, waiting = divmod(columns[1].number(), 2)
            weight = (columns[2].number() + 1) & MASK
            time_ns += unfold(columns[3].number())
            stack += unfold(columns[4].number())
            samples.append((time_ns, weight, stack, thread, waiting))

    def frees(self, rows, columns):
        allocated_ns = 0
        for _ in range(rows):
            thread, step, lifetime_ns, size = (column.number() for column in columns[:4])
            allocated_ns += unfold(step)
            self.profile.frees.append({"thread": thread, "allocated_ns": allocated_ns,
                                       "time_ns": allocated_ns + lifetime_ns, "bytes": size})

    def resident(self, rows, columns):
        time_ns = size = 0
        for _ in range(rows):
            time_ns += unfold(columns[1].number())
            size += unfold(columns[2].number())
            self.profile.resident.append(
                {"process": columns[0].number(), "time_ns": time_ns, "bytes": size})

    def spans(self, rows, columns):
        end_ns = 0
        for _ in range(rows):
            thread, kind, name, step, length_ns = (column.number() for column in columns[:5])
            start_ns = end_ns + unfold(step)
            end_ns = start_ns + length_ns
            self.profile.spans.append((thread, kind, self.texts[name], start_ns, end_ns))

    def wakeups(self, rows, columns):
        time_ns = 0
        for _ in range(rows):
            row = {name: column.number() for name, column in zip(WAKEUP_FIELDS, columns)}
            row["time_ns"] = time_ns = time_ns + unfold(row["time_ns"])
            self.profile.wakeups.append(row)

    def decode(self, data):
        for _, kind, rows, stored in chunks(data):
            columns = [Column(column) for column in stored] + [Column()] * 16
            kind &= ~REQUIRED
            self.profile.complete = kind == END
            if kind == STRINGS:
                for text in stored[0].decode(errors="surrogateescape").split("\0")[:rows]:
                    self.strings[text] = len(self.texts)
                    self.texts.append(text)
            elif kind == SAMPLES:
                self.samples(rows, columns)
            elif kind == SERIES:
                self.series(rows, columns)
            elif kind == SERIES_SAMPLES:
                self.series_samples(rows, columns)
            elif kind == WAKEUPS:
                self.wakeups(rows, columns)
            elif kind == FREES:
                self.frees(rows, columns)
            elif kind == RESIDENT:
                self.resident(rows, columns)
            elif kind == SPANS:
                self.spans(rows, columns)
            elif kind == SPAN_LOSSES:
                self.profile.span_losses = [columns[0].number() for _ in range(rows)]
            for _ in range(rows):
                if kind == STACKS:
                    self.stack(columns)
                elif kind == FRAMES:
                    self.frame(columns)
                elif kind in FIELDS:
                    self.record(kind, columns)
        return self.profile
