"""pprof files in both directions, against `go tool pprof`."""

import gzip
import re

import pytest

from support.pprof import go, message, raw, top
from support.programs import PROGRAMS, compile_text
from support.running import hotstack, run
from support.synthetic import example, folded, info, report, tangled, weights


def exported(profile, folder):
    path = folder / "a.pprof"
    hotstack("export", profile.save(folder / "a.hst"), "--format", "pprof", "-o", path)
    return path


def handmade(*fields, strings=()):
    texts = [b"", b"cpu", b"milliseconds", *strings]
    return message((1, message((1, 1), (2, 2))), *fields, *((6, text) for text in texts))


@pytest.mark.parametrize("make", [example, lambda: tangled(1)])
def test_pprof_reads_the_same_totals(tmp_path, make):
    path = exported(make(), tmp_path)
    expected = weights(report(tmp_path / "a.hst")["rows"])
    assert top(path, "-sample_index=samples") == expected
    assert top(path, "-unit=ms") == expected


def test_pprof_reads_threads_lines_and_build_ids(tmp_path):
    path = exported(example(), tmp_path)
    assert top(path, "-unit=ms", "-tagfocus=thread=worker-1")["main"] == (0, 15)
    assert top(path, "-unit=ms", "-tagfocus=state=waiting")["read"] == (200, 200)
    assert top(path, "-unit=ms", "-lines")["peek /src/input.h:4"] == (30, 30)
    listing = go("tool", "pprof", "-raw", path, folder=tmp_path)
    assert f"/opt/server {bytes(range(120, 140)).hex()}" in listing
    assert "server --port 80" in listing


def test_round_trip(tmp_path):
    path, original = exported(example(), tmp_path), tmp_path / "a.hst"
    for options in (["--per-thread", "--full-names"], ["--state", "waiting"]):
        assert folded(path, *options) == folded(original, *options)
    assert report(path, "--by", "line")["rows"] == report(original, "--by", "line")["rows"]
    for fact in ("rate_hz", "truncated", "wall", "duration_s"):
        assert info(path)[fact] == info(original)[fact]


@pytest.mark.slow
def test_files_from_the_go_runtime(tmp_path):
    go("run", PROGRAMS / "pprof_writer.go", folder=tmp_path)
    cpu, heap = tmp_path / "cpu.pprof", tmp_path / "heap.pprof"
    ours = weights(report(cpu)["rows"])
    assert ours == top(cpu, "-sample_index=samples") and ours["main.descend"][1] > 10
    assert info(cpu)["rate_hz"] == 100
    assert weights(report(heap)["rows"]) == top(heap, "-unit=B")
    assert weights(report(heap, "--sample-type", "alloc_objects")["rows"]) == top(
        heap, "-sample_index=alloc_objects")
    assert "alloc_space" in hotstack("info", heap, "--sample-type", "x", status=2).stderr

    for original in (cpu, heap):
        hotstack("merge", original, "-o", tmp_path / "a.hst")
        hotstack("export", tmp_path / "a.hst", "-o", tmp_path / "back.pprof")
        back = {name.removesuffix("[dflt]"): total
                for name, total in raw(tmp_path / "back.pprof").items()}
        assert list(back.items()) == list(raw(original).items())
    assert list(back) == ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count",
                          "inuse_space/bytes"]
    for choice in ([], *([f"-sample_index={index}"] for index in range(4))):
        assert top(tmp_path / "back.pprof", "-unit=B", *choice) == top(heap, "-unit=B", *choice)


def test_bare_addresses_are_named_only_from_the_right_binary(tmp_path):
    program = compile_text("int main(void) { return 0; }", tmp_path, "-Wl,--build-id=0xabcd1234")
    main = int(re.search(r"(\w+) T main", run("nm", program).stdout)[1], 16)
    path, base = tmp_path / "a.pprof", 0x7f0000000000
    for build_id, name in ((b"abcd1234", "main"), (b"ffff0000", f"program+{main:#x}")):
        path.write_bytes(handmade(
            (2, message((1, 1), (2, 30))), (2, message((2, 4))),
            (3, message((1, 1), (2, base + 0x1000), (3, base + 0x2000), (4, 0x1000),
                        (5, 3), (6, 4))),
            (4, message((1, 1), (2, 1), (3, base + main))), strings=[bytes(program), build_id]))
        assert folded(path) == {(name,): 30, ("[unknown]",): 4}
    assert info(path)["period"] == 10**6


@pytest.mark.parametrize("data, said", [
    (handmade((2, message((1, 7), (2, 1)))), "lacks a location"),
    (handmade((2, message((2, 1), (2, 1)))), "one value of each type"),
    (handmade((2, message((2, -5)))), "negative values"),
    (handmade((4, message((1, 1), (4, message((1, 9)))))), "lacks a function"),
    (handmade((5, message((1, 1), (2, 99)))), "lacks a string"),
    (handmade((4, message((1, 1))), (4, message((1, 1)))), "used twice"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_damage_is_refused(tmp_path, data, said):
    (tmp_path / "a").write_bytes(data)
    assert said in hotstack("report", tmp_path / "a", status=2).stderr


def test_a_cut_file_is_refused(tmp_path):
    packed = exported(example(), tmp_path).read_bytes()
    plain = gzip.decompress(packed)
    last_string = plain.rindex(b"\x32\x11[kernel.kallsyms]")
    cuts = [packed[:-1], packed[:40], plain[:last_string]]
    for data in cuts + [plain[:size] for size in range(6, len(plain), 37)]:
        (tmp_path / "cut").write_bytes(data)
        assert "cut" in hotstack("report", "cut", cwd=tmp_path, status=2).stderr.split(":", 2)[2]


@pytest.mark.slow
def test_an_export_that_is_compressed_in_pieces(tmp_path):
    lines = [f"{'deep;' * 1000}branch{index % 7};{'down;' * (index % 5)}leaf{index} {index + 1}"
             for index in range(4500)]
    source, path = tmp_path / "deep.txt", tmp_path / "deep.pprof"
    source.write_text("\n".join(lines) + "\n")
    hotstack("export", source, "-o", path)
    assert len(gzip.decompress(path.read_bytes())) > 4 << 20
    assert folded(path) == folded(source)
