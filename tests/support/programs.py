"""Builds the programs that the tests profile."""

import shlex
from pathlib import Path

from .running import ROOT, need, run

PROGRAMS = ROOT / "tests/programs"

# With tail calls, a caller would rightly be missing from the stack.
DEFAULT_FLAGS = ("-O2", "-g", "-fno-optimize-sibling-calls", "-pthread")

SECOND_FILE_FLAGS = ("-gsplit-dwarf", "--pdb")

_outputs = {}  # by command: the contents and the mode


def _is_repeatable(command):
    """False if the compiler reads a file that a test made, or writes a second file."""
    words = [str(word).removeprefix("-I") for word in command]
    return (all(word.startswith(str(PROGRAMS)) for word in words if "/" in word)
            and not any(flag in word for word in words for flag in SECOND_FILE_FLAGS))


def _compile_or_reuse(command, program):
    """Many tests build the same program. Each gets a file of its own, from one compilation."""
    if command in _outputs:
        contents, mode = _outputs[command]
        program.unlink(missing_ok=True)  # as a linker does
        program.write_bytes(contents)
        program.chmod(mode)
        return
    run(*command, "-o", program)
    if _is_repeatable(command):
        _outputs[command] = program.read_bytes(), program.stat().st_mode


def compile_program(source, folder, *flags, compiler=None, output=None):
    """Builds a file of tests/programs, or any path, into `folder`. Later flags win."""
    source = PROGRAMS / source
    words = shlex.split(compiler or ("g++" if source.suffix == ".cc" else "gcc"))
    need(words[0])
    program = Path(folder) / (output or source.stem)
    command = (words[0], *DEFAULT_FLAGS, *words[1:], f"-I{PROGRAMS}", source, *flags)
    _compile_or_reuse(command, program)
    return program


def compile_text(text, folder, *flags, name="program.c", **options):
    source = Path(folder) / name
    source.write_text(text)
    return compile_program(source, folder, *flags, **options)
