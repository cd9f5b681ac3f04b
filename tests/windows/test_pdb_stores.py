"""Compressed PDBs and file.ptr, in stores and on servers, for the native program and hotstack.exe.

A path that starts with two separators stands for another machine's. On Linux, //tmp is /tmp; Wine
leads \\\\HOST\\SHARE to dosdevices/unc/HOST/SHARE in its prefix. So a forbidden path holds the
right PDB, and names would show that it had been opened.
"""

import atexit
import os
import shutil
import struct
from pathlib import Path

import pytest

from windows.stores import cabinet, store_key
from windows.wine import (
    SOURCES, clang_with_pdb, compile_exe, exe, record_until_sampled, windows_path,
)
from support import hotstack, load
from support.symbol_server import symbol_server


class App:
    """A profile of a program whose PDB was not to be found."""

    def __init__(self, folder):
        program = compile_exe(SOURCES / "split.c", folder / "app.exe", compiler=clang_with_pdb())
        self.key = store_key(folder / "app.pdb")
        self.pdb = (folder / "app.pdb").read_bytes()
        (folder / "app.pdb").unlink()
        self.recording = record_until_sampled(folder, program)
        assert not self.recording.count("main")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return App(tmp_path_factory.mktemp("app"))


class Native:
    run = staticmethod(hotstack)
    spelled = staticmethod(str)

    def __init__(self, app, folder):
        self.app, self.folder = app, folder
        self.cached = folder / "cache/app.pdb" / app.key / "app.pdb"
        self.notes = ""

    def on_network(self, folder):
        return f"/{folder}"

    def files(self, **contents):
        """By their paths in a store."""
        names = {"cabinet": "app.pd_", "pointer": "file.ptr"}
        return {f"/app.pdb/{self.app.key}/{names[kind]}":
                value.encode() if isinstance(value, str) else value
                for kind, value in contents.items()}

    def store(self, **contents):
        for path, value in self.files(**contents).items():
            self.put(f"store{path}", value)
        return self.spelled(self.folder / "store")

    def put(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        return path

    def is_named(self, *stores, also=""):
        cache = self.spelled(self.folder / "cache")
        environment = {name: value for name, value in os.environ.items()
                       if not name.lower().endswith("_proxy")}
        environment["_NT_SYMBOL_PATH"] = ";".join([*(f"srv*{cache}*{at}" for at in stores), also])
        profile = Path(shutil.copy(self.app.recording.path, self.folder))
        self.notes = self.run("symbolize", profile, "--symbols", self.app.recording.path.parent,
                              env=environment, status=None).stderr
        return load(profile).count("main") > 0

    def has_cached_anything(self):
        return any(path.is_file() for path in self.folder.glob("cache/**/*"))


class Windows(Native):
    run = staticmethod(exe)
    spelled = staticmethod(windows_path)

    def on_network(self, folder):
        link = Path(os.environ["WINEPREFIX"], "dosdevices/unc/localhost", self.folder.name)
        atexit.register(link.unlink)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(folder)
        return f"\\\\localhost\\{link.name}"


@pytest.fixture(params=[Native, Windows])
def system(request, app, tmp_path):
    return request.param(app, tmp_path)


def asked(server):
    return [path.rpartition("/")[2] for path in server.requests if path.startswith("/app.pdb/")]


def test_a_servers_cabinet_is_fetched_once_and_kept_expanded(system, app):
    with symbol_server("plain", system.files(cabinet=cabinet(app.pdb))) as server:
        assert system.is_named(server.url) and system.is_named(server.url)
    assert asked(server) == ["app.pdb", "app.pd_"]
    assert list(system.cached.parent.iterdir()) == [system.cached]
    assert system.cached.read_bytes() == app.pdb


def test_a_stores_cabinet_is_expanded_into_the_cache(system, app):
    assert system.is_named(system.store(cabinet=cabinet(app.pdb)))
    assert system.cached.read_bytes() == app.pdb


def lzx_cabinet(contents):
    """As symstore makes them, but for the blocks being of LZX's uncompressed kind."""
    bits = (0b0_011 << 24 | len(contents)) << 4  # no translation of calls; the kind; the size
    head = struct.pack("<HHIII", bits >> 16, bits & 0xffff, 1, 1, 1)
    frames = [contents[at:at + 32768] for at in range(0, len(contents), 32768)]
    blocks = b"".join(struct.pack("<IHH", 0, len(before + frame), len(frame)) + before + frame
                      for before, frame in zip([head] + [b""] * len(frames), frames))
    file = struct.pack("<IIHHHH", len(contents), 0, 0, 0, 0, 0) + b"app.pdb\0"
    folder = struct.pack("<IHH", 44 + len(file), len(frames), 21 << 8 | 3)
    header = struct.pack("<4s5I2B5H", b"MSCF", 0, 44 + len(file + blocks), 0, 44, 0, 3, 1, 1, 1,
                         0, 0, 0)
    return header + folder + file + blocks


def test_lzx(system, app):
    assert system.is_named(system.store(cabinet=lzx_cabinet(app.pdb)))
    assert system.cached.read_bytes() == app.pdb


def test_the_name_in_a_cabinet_is_not_used(system, app):
    packed = cabinet(app.pdb, "up_up_out").replace(b"up_up_out", b"..\\..\\out")
    assert system.is_named(system.store(cabinet=packed))
    assert not list(system.folder.rglob("*out"))


@pytest.mark.parametrize("fault", ["cut short", "damaged", "another file", "no cabinet"])
def test_a_bad_cabinet_leaves_nothing_and_hides_no_other_server(system, app, fault):
    good = cabinet(app.pdb)
    bad = {"cut short": good[:-100], "damaged": good[:200] + bytes(100) + good[300:],
           "another file": cabinet(b"text"), "no cabinet": b"<html>"}[fault]
    assert not system.is_named(system.store(cabinet=bad))
    with (symbol_server("plain", system.files(cabinet=bad)) as first,
          symbol_server("plain", system.files(cabinet=good)) as second):
        assert not system.is_named(first.url)
        assert "something other than the file" in system.notes
        assert not system.has_cached_anything()
        assert system.is_named(first.url, second.url)


@pytest.mark.parametrize("form, is_packed", [("{}", False), ("PATH:{}\r\n", False),
                                             ("PATH:{}", True)])
def test_a_local_stores_pointer_leads_to_a_local_file(system, app, form, is_packed):
    system.put(*(("builds/app.pd_", cabinet(app.pdb)) if is_packed
                 else ("builds/app.pdb", app.pdb)))
    target = system.spelled(system.folder / "builds/app.pdb")
    assert system.is_named(system.store(pointer=form.format(target)))


def test_a_stores_pointer_leads_only_to_a_share_that_the_user_named(system, app):
    share = system.on_network(system.put("builds/7/app.pdb", app.pdb).parents[1])
    store = system.store(pointer=f"PATH:{share}/7/app.pdb")
    assert not system.is_named(store)
    assert system.is_named(store, also=share)


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("place", ["spelled", "on_network"])
def test_a_servers_pointer_leads_only_into_a_folder_that_the_user_named(system, app, place,
                                                                        is_packed):
    system.put(*(("builds/7/app.pd_", cabinet(app.pdb)) if is_packed
                 else ("builds/7/app.pdb", app.pdb)))
    folder = getattr(system, place)(system.folder / "builds")
    with symbol_server("plain", system.files(pointer=f"PATH:{folder}\\7\\app.pdb")) as server:
        assert not system.is_named(server.url)
        assert "outside the folders that you named" in system.notes
        assert not system.has_cached_anything()
        assert system.is_named(server.url, also=f"{folder}/")
    assert asked(server) == ["app.pdb", "app.pd_", "file.ptr"] * 2
    assert system.cached.read_bytes() == app.pdb


@pytest.mark.parametrize("rest", ["/../named2/app.pdb", "\\.. \\named2\\app.pdb", "2/app.pdb"])
def test_a_pointer_cannot_leave_a_named_folder(system, app, rest):
    system.put("named2/app.pdb", app.pdb)
    named = system.spelled(system.put("named/other", b"").parent)
    with symbol_server("plain", system.files(pointer=f"PATH:{named}{rest}")) as server:
        assert not system.is_named(server.url, also=f"{named};/;\\")
    assert "outside the folders that you named" in system.notes


def test_a_pointer_to_a_url_is_not_followed(system, app):
    with symbol_server("plain", {"/app.pdb": app.pdb}) as other:
        with symbol_server("plain", system.files(pointer=f"PATH:{other.url}/app.pdb")) as server:
            assert not system.is_named(server.url)
    assert asked(server)[-1] == "file.ptr" and not other.requests


@pytest.mark.parametrize("text, note", [("MSG: withdrawn", None),
                                        ("PATH:{}/absent", "cannot be read"),
                                        ("PATH:{}/secret", "something other than the file"),
                                        ("x" * 5000, "larger than the limit")],
                         ids=["message", "absent", "no PDB", "long"])
def test_a_pointer_that_gives_no_pdb(system, text, note):
    named = system.spelled(system.put("named/secret", b"secret").parent)
    with symbol_server("plain", system.files(pointer=text.format(named))) as server:
        assert not system.is_named(server.url, also=named)
    assert asked(server)[-1] == "file.ptr" and not system.has_cached_anything()
    assert note in system.notes if note else "may be missing" not in system.notes
