"""Runs every linter, on the given files or on the whole tree. Call it as `./dev lint`."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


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


@dataclass
class Unit:
    """A translation unit, as the build compiles it."""

    source: Path
    command: str
    target: str

    @functools.cached_property
    def inputs(self) -> list[Path]:
        """Every file that the compiler read for it, less the precompiled header's binary form."""
        lines = output_of("ninja", "-C", BUILD, "-t", "deps", self.target).splitlines()
        paths = {Path(os.path.normpath(BUILD / line.strip())) for line in lines if line[:1] == " "}
        return sorted((path for path in paths | {self.source} if path.suffix != ".pch"), key=local)

    def key(self, tool: str) -> str:
        """Changes with anything that could change the verdict, and not with the checkout's path."""
        parts = [tool, local(self.command), *(local(path) + digest(path) for path in self.inputs)]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def local(text: str | Path) -> str:
    return str(text).replace(str(ROOT), ".")


def translation_units() -> list[Unit]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return [
        Unit(Path(entry["file"]), entry["command"], os.path.relpath(BUILD / entry["output"], BUILD))
        for entry in entries
        if not Path(entry["file"]).is_relative_to(BUILD)
    ]


def tidy_unit(unit: Unit, tool: str, cache: Path) -> bool:
    """A pass leaves an empty file in the cache. A failure is reported anew each time."""
    passed = cache / unit.key(tool)
    if passed.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(BUILD), str(unit.source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    print(f"clang-tidy: {unit.source.relative_to(ROOT)} is clean", flush=True)
    passed.touch()
    return True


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
    tool = output_of("clang-tidy", "--version").split("Host CPU")[0] + digest(ROOT / ".clang-tidy")
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda unit: tidy_unit(unit, tool, cache), units))
    return all(verdicts)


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
    cpp = [path for path in files if path.suffix in (".cc", ".h")]
    python = [path for path in files if path.suffix == ".py"]
    typed = [path for path in python if not path.is_relative_to(ROOT / "test")]

    verdicts = {
        "clang-format": not cpp or succeeds("clang-format", "--dry-run", "--Werror", *cpp),
        "ruff check": not python or succeeds("ruff", "check", *python),
        "ruff format": not python or succeeds("ruff", "format", "--diff", *python),
        "mypy": not typed or succeeds("mypy", *typed),
        "clang-tidy": not cpp or tidy(cpp, arguments.cache),
    }
    failed = [name for name, passed in verdicts.items() if not passed]
    print(f"lint: {', '.join(failed)} failed" if failed else "lint: all clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
