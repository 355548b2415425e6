"""Runs every linter, on the given files or on the whole tree. Call it as `./dev lint`."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TIDY = ROOT / "scripts" / "tidy"
LANGUAGE_FLAG = re.compile("-(std|include|pthread|[fmO])")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def project_files() -> list[Path]:
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [ROOT / name for name in names.split("\0") if (ROOT / name).is_file()]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def hash_of(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def tidy_version() -> str:
    return output_of("clang-tidy", "--version").split("Host CPU")[0]


@dataclass
class Unit:
    """A translation unit, as the build compiles it."""

    source: Path
    command: str
    target: str

    @property
    def flags(self) -> list[str]:
        """The compiler and its flags, less the input and the output."""
        words = shlex.split(self.command)
        return words[: words.index("-o")]

    @property
    def language(self) -> str:
        """Units that agree in this can share a precompiled header."""
        return " ".join(flag for flag in self.flags if LANGUAGE_FLAG.match(flag))

    @functools.cached_property
    def inputs(self) -> list[Path]:
        """Every file that the compiler read for it, less the precompiled header's binary form."""
        lines = output_of("ninja", "-C", BUILD, "-t", "deps", self.target).splitlines()
        paths = {Path(os.path.normpath(BUILD / line.strip())) for line in lines if line[:1] == " "}
        return sorted((path for path in paths | {self.source} if path.suffix != ".pch"), key=local)

    def key(self, tool: str) -> str:
        """Changes with anything that could change the verdict, and not with the checkout's path."""
        inputs = (local(path) + digest(path) for path in self.inputs)
        return hash_of(tool, local(self.command), *inputs)


def local(text: str | Path) -> str:
    return str(text).replace(str(ROOT), ".")


def translation_units() -> list[Unit]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return [
        Unit(Path(entry["file"]), entry["command"], os.path.relpath(BUILD / entry["output"], BUILD))
        for entry in entries
        if not Path(entry["file"]).is_relative_to(BUILD)
    ]


def build_plugin(cache: Path) -> Path:
    source = TIDY / "Scope.cc"
    plugin = cache / f"{hash_of(tidy_version(), digest(source))}.so"
    if not plugin.exists():
        partial = plugin.with_suffix(f".{os.getpid()}")
        output_of("clang++", "-std=c++20", "-shared", "-fPIC", source, "-o", partial)
        partial.rename(plugin)
    return plugin


class Checker:
    """Runs clang-tidy on units with the `language` of `sample`, with its own files in `folder`."""

    def __init__(self, sample: Unit, plugin: Path, folder: Path) -> None:
        self.sample, self.plugin, self.folder = sample, plugin, folder
        self.extra_flags: list[str] = []

    def prepare(self) -> bool:
        """Precompiles a header if the build has none, and looks for the planted faults."""
        if "-include-pch" not in self.sample.flags:
            source, header = self.folder / "headers.h", self.folder / "headers.pch"
            source.write_text(f'#include "{TIDY / "Precompiled.h"}"\n')
            flags = [flag for flag in self.sample.flags if not flag.startswith("-D")]
            flags += ["-fpch-instantiate-templates", "-xc++-header"]
            output_of(*flags, "-c", source, "-o", header)
            self.extra_flags = ["-include-pch", str(header)]

        report = self.check(self.sample.flags, TIDY / "Planted.cc")
        missed = [
            f"{path}:{number}: clang-tidy misses the planted {check}"
            for path in sorted(TIDY.glob("Planted.*"))
            for number, line in enumerate(path.read_text().splitlines(), 1)
            if (check := line.partition("// finds ")[2])
            and not re.search(rf"{re.escape(path.name)}:{number}:.*\[{check}", report)
        ]
        if missed:
            print(report, *missed, sep="\n")
        return not missed

    def check(self, flags: list[str], source: Path) -> str:
        """The findings. Empty only if the file is clean."""
        arguments = [*flags, *self.extra_flags, "-c", str(source)]
        entry = {"directory": str(BUILD), "file": str(source), "arguments": arguments}
        # A database of its own, since the build's has some files once for each instruction set.
        with tempfile.TemporaryDirectory(dir=self.folder) as database:
            Path(database, "compile_commands.json").write_text(json.dumps([entry]))
            options = ["--quiet", f"--load={self.plugin}", f"-p={database}"]
            run = subprocess.run(["clang-tidy", *options, source], capture_output=True, text=True)
        if run.returncode == 0:
            return ""
        return run.stdout or f"{run.stderr}{source}: clang-tidy ended with {run.returncode}"


def tidy_units(units: list[Unit], cache: Path) -> bool:
    """A pass leaves an empty file in the cache. A failure is reported anew each time."""
    setup = [ROOT / ".clang-tidy", *sorted(TIDY.iterdir())]
    tool = hash_of(tidy_version(), *map(digest, setup))
    stale = [unit for unit in units if not (cache / unit.key(tool)).exists()]
    if not stale:
        return True
    cache.mkdir(parents=True, exist_ok=True)
    plugin = build_plugin(cache)

    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        checkers = {
            language: Checker(unit, plugin, Path(tempfile.mkdtemp(dir=scratch)))
            for language, unit in {unit.language: unit for unit in stale}.items()
        }

        def is_clean(unit: Unit) -> bool:
            findings = checkers[unit.language].check(unit.flags, unit.source)
            print(findings or f"clang-tidy: {unit.source.relative_to(ROOT)} is clean", flush=True)
            if not findings:
                (cache / unit.key(tool)).touch()
            return not findings

        if not all(list(pool.map(Checker.prepare, checkers.values()))):
            return False
        return all(list(pool.map(is_clean, stale)))


def tidy(files: list[Path], cache: Path) -> bool:
    """Checks each source file, and each header through the sources that include it."""
    headers = {path for path in files if path.suffix == ".h"}
    # Compiling makes the generated headers, and tells Ninja which files each source reads.
    targets = [] if headers else [f"{path}^" for path in files]
    if not succeeds(ROOT / "dev", "build", *targets):
        return False
    units = [
        unit
        for unit in translation_units()
        if unit.source in files or (headers and not headers.isdisjoint(unit.inputs))
    ]
    return tidy_units(units, cache)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="where clang-tidy's passes go")
    parser.add_argument("files", type=Path, nargs="*", help="files or folders")
    arguments = parser.parse_args()
    for path in arguments.files:
        if not path.exists():
            parser.error(f"{path} does not exist")

    wanted = [path.resolve() for path in arguments.files] or [ROOT]
    files = [path for path in project_files() if any(map(path.is_relative_to, wanted))]
    cpp = [path for path in files if path.suffix in (".cc", ".h", ".cu", ".cuh")]
    on_host = [path for path in cpp if path.suffix in (".cc", ".h")]
    built = [path for path in on_host if not path.is_relative_to(TIDY)]
    python = [path for path in files if path.suffix == ".py"]
    typed = [path for path in python if not path.is_relative_to(ROOT / "test")]

    verdicts = {
        "clang-format": not cpp or succeeds("clang-format", "--dry-run", "--Werror", *cpp),
        "ruff check": not python or succeeds("ruff", "check", *python),
        "ruff format": not python or succeeds("ruff", "format", "--diff", *python),
        "mypy": not typed or succeeds("mypy", *typed),
        "clang-tidy": not built or tidy(built, arguments.cache),
    }
    failed = [name for name, passed in verdicts.items() if not passed]
    print(f"lint: {', '.join(failed)} failed" if failed else "lint: all clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
