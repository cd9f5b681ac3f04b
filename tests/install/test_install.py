"""The packages, an installed tree, and a build from a fresh clone."""

import json
import os
import re
import zipfile

import pytest
from support import BUILD, ROOT, compile_program, need, run

PACKAGES = BUILD / "packages"
EXAMPLE = ROOT / "examples/hottest.c"


@pytest.fixture(scope="module")
def usr(tmp_path_factory):
    """The .deb, unpacked."""
    [package] = PACKAGES.glob("hotstack_*.deb")
    folder = tmp_path_factory.mktemp("deb")
    run("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


def check_that_it_works(program, folder):
    spin = compile_program("spin.c", folder, "-gz")
    run(program, "record", "--", spin, 0.2, cwd=folder)
    rows = json.loads(run(program, "report", "--json", "--limit", 0, cwd=folder).stdout)["rows"]
    assert next(row["total"] for row in rows if row["name"] == "heavy") > 100
    assert re.search(r"spin\.c:\d", run(program, "report", "--by", "line", "--limit", 0,
                                        cwd=folder).stdout)


def test_the_deb_records_reports_and_views(usr, tmp_path):
    check_that_it_works(usr / "bin/hotstack", tmp_path)
    run(usr / "bin/hotstack", "view", "--no-open", "-o", "page.html", cwd=tmp_path)
    assert "<script" in (tmp_path / "page.html").read_text()


def test_the_deb_names_its_dependencies():
    [package] = PACKAGES.glob("hotstack_*.deb")
    assert "zlib1g" in run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libcapstone" in run("dpkg-deb", "--field", package, "Recommends").stdout


@pytest.mark.parametrize("machine, folder", [("x64", "windows"), ("arm64", "windows-arm64")])
def test_the_zip_holds_the_windows_program(machine, folder):
    if machine == "arm64":
        need("micromamba")
    [package] = PACKAGES.glob(f"hotstack-*-windows-{machine}.zip")
    with zipfile.ZipFile(package) as archive:
        files = {name.partition("/")[2]: name for name in archive.namelist()}
        assert archive.read(files["hotstack.exe"]) == (BUILD / folder / "hotstack.exe").read_bytes()
        assert {"README.md", "LICENSE", "docs/windows.md"} <= set(files)
        assert b"Redistributions in binary" in archive.read(files["licenses/capstone/LICENSE.TXT"])
        assert b"Permission is hereby granted" in archive.read(files["licenses/jansson/LICENSE"])


def check_the_example(program, folder, **options):
    spin = compile_program("spin.c", folder)
    assert "heavy" in run(program, 10**6, spin, 0.2, cwd=folder, **options).stdout


@pytest.mark.parametrize("static", [False, True])
def test_a_program_links_by_pkg_config(tmp_path, static):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix)
    [description] = prefix.rglob("hotstack.pc")
    libraries = description.parent.parent
    if static:
        for shared in libraries.glob("*.so*"):
            shared.unlink()
    settings = {**os.environ, "PKG_CONFIG_PATH": description.parent, "LD_LIBRARY_PATH": libraries}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "hotstack",
                env=settings).stdout.split()
    check_the_example(compile_program(EXAMPLE, tmp_path, *flags), tmp_path, env=settings)


def test_a_cmake_project_finds_both_libraries(usr, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(hotstack 0.1 REQUIRED)
        foreach(kind static shared)
          add_executable(${{kind}} {EXAMPLE})
          target_link_libraries(${{kind}} hotstack::${{kind}} pthread)
        endforeach()""")
    run("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={usr}", cwd=tmp_path)
    run("cmake", "--build", "out", cwd=tmp_path)
    for kind in ("static", "shared"):
        check_the_example(tmp_path / "out" / kind, tmp_path)


def test_the_header_serves_c_plus_plus(usr):
    run("g++", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-x", "c++",
        "-include", usr / "include/hotstack.h", "-include", usr / "include/hotstack_marks.h",
        "/dev/null")


def test_the_manual_page_renders(usr):
    need("man")
    result = run("man", "--warnings", "--local-file", usr / "share/man/man1/hotstack.1")
    assert result.stderr == ""
    assert re.search(r"-r, --rate HZ\s+samples a second", result.stdout)


def test_bash_completes(usr):
    def complete(*words):
        script = f"""source {usr}/share/bash-completion/completions/hotstack
            COMP_WORDS=(hotstack "$@"); COMP_CWORD=$#
            _hotstack hotstack "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}"
        """
        return run("bash", "-c", script, "-", *words).stdout.split()
    assert complete("re") == ["record", "report"]
    assert complete("record", "--du") == ["--duration"]
    assert complete("export", "--format", "f") == ["folded", "firefox"]


def test_fish_completes(usr):
    need("fish")
    script = (f"source {usr}/share/fish/vendor_completions.d/hotstack.fish;"
              "complete --do-complete 'hotstack record --source pt'")
    assert run("fish", "--no-config", "-c", script).stdout.split()[0] == "ptrace"


def test_zsh_completes(usr):
    need("zsh")
    script = f"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell 'fpath=({usr}/share/zsh/site-functions $fpath)'
        zpty -w shell 'autoload compinit; compinit -uD'
        zpty -w shell 'hotstack() {{ echo "got <$*>" }}'
        zpty -w shell $'hotstack repo\\t--inv\\t'
        zpty -r shell output '*got <r*>*'
        echo $output"""
    assert "got <report --inverted>" in run("zsh", "-c", script, timeout=60).stdout


def test_a_fresh_clone_builds_with_no_optional_library(tmp_path):
    run("git", "-c", "safe.directory=*", "clone", "--quiet", f"file://{ROOT}", tmp_path / "clone")
    run("cmake", "-S", "clone", "-B", "out", "-GNinja", "-DHOTSTACK_OPTIONAL_LIBRARIES=OFF",
        "-DHOTSTACK_WERROR=ON", "-DCMAKE_BUILD_TYPE=None", cwd=tmp_path)
    run("cmake", "--build", "out", cwd=tmp_path, timeout=600)
    run("cmake", "--install", "out", "--prefix", "prefix", cwd=tmp_path)
    program = tmp_path / "prefix/bin/hotstack"
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "--dynamic", program).stdout)
    assert set(needed) <= {"libc", "libm", "libz", "ld"}
    check_that_it_works(program, tmp_path)
    assert "capstone" in run(program, "doctor").stdout
    assert "libjansson" in run(program, "report", "-", input='{"nodes": []}', status=2).stderr
