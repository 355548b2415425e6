"""Follows a page's examples as a reader would. docs/development.md has the rules."""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml
from pages import BIN, ROOT, Example, examples_of

DEADLINE_SECONDS = 120
STANDINS = Path(__file__).with_name("standins")

# Supplies the sections that a job in the manual leaves out.
SMALL_JOB = yaml.safe_load(Path(__file__).with_name("job.yaml").read_text())


def first_missing(whole: str, excerpt: str, normalize=lambda line: line) -> str | None:
    """The first run of lines that is missing, if any. A line of `...` ends a run."""

    def flatten(text: str) -> str:
        return " ".join(normalize(text).split())

    rest = flatten(whole)
    for run in re.split(r"^\s*(?://|#)?\s*\.\.\.\s*$", excerpt, flags=re.MULTILINE):
        if not (wanted := flatten(run)):
            continue
        _, found, rest = rest.partition(wanted)
        if not found:
            return run
    return None


def without_numbers(text: str) -> str:
    return re.sub(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", "0", text)


def made_by_readers(folder: str, names: list[str]) -> set[str]:
    """What following the manual may have left in an example's folder, such as a download."""
    rules = Path(folder) / ".gitignore"
    patterns = [rule.strip("/") for rule in rules.read_text().split()] if rules.exists() else []
    return shutil.ignore_patterns(*patterns)(folder, names)


class Reader:
    """Works in a folder that looks like a built checkout."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.output = ""
        self.python_globals = {"__name__": "__main__"}
        shutil.copytree(ROOT / "examples", folder / "examples", ignore=made_by_readers)
        for name in ["README.md", "clusters", "compiler", "dialects", "docs", "runtime", "test"]:
            (folder / name).symlink_to(ROOT / name)
        (folder / "dev").symlink_to(STANDINS / "dev")
        (folder / "build" / "bin").mkdir(parents=True)
        for program in BIN.iterdir():
            target = STANDINS / "dtc" if program.name == "dtc" else program
            (folder / "build" / "bin" / program.name).symlink_to(target)

    def follow(self, page: Path) -> None:
        examples = list(examples_of(page))
        for index, example in enumerate(examples):
            if name := example.markers.get("file"):
                assert any(Path(name).name in later.text for later in examples[index + 1 :]), (
                    f"{example.where}: no later example uses {name}"
                )
            self.check(example)

    def check(self, example: Example) -> None:
        markers = example.markers
        if "from" in markers:
            missing = first_missing((ROOT / markers["from"]).read_text(), example.text)
            assert not missing, f"{example.where}: {markers['from']} lacks\n{missing}"
        if "file" in markers:
            path = self.folder / markers["file"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(example.text)
        if "in" in markers:
            assert (ROOT / markers["in"]).exists(), f"{example.where}: no such test"
        if "output" in markers:
            missing = first_missing(self.output, example.text, without_numbers)
            assert not missing, f"{example.where}: the output\n{self.output}\nlacks\n{missing}"
        if markers.keys() <= {"set", "status"}:
            self.run(example)

    def run(self, example: Example) -> None:
        match example.language:
            case "sh":
                self.shell(example, example.text)
            case "yaml":
                job = SMALL_JOB | yaml.safe_load(example.text)
                (self.folder / "example.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
                self.shell(example, "dtc plan example.yaml --device cpu")
            case "mlir":
                (self.folder / "example.mlir").write_text(example.text)
                self.shell(example, "dtc-opt example.mlir")
            case "python":
                self.python(example)
            case "json":
                json.loads(example.text)
            case "text":
                pass
            case language:
                raise AssertionError(f"{example.where}: a '{language}' block needs a marker")

    def shell(self, example: Example, script: str) -> None:
        settings = {
            "PATH": f"{self.folder}/build/bin{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "HF_HUB_OFFLINE": "1",
            "DTC_BIN": str(BIN),
            "DTC_EXAMPLE_SET": example.markers.get("set", ""),
        }
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=DEADLINE_SECONDS,
        )
        self.output = result.stdout
        assert result.returncode == int(example.markers.get("status", 0)), (
            f"{example.where}: status {result.returncode}\n{self.output}"
        )

    def python(self, example: Example) -> None:
        # In this process, so that all pages share one import of PyTorch.
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example.text, example.where, "exec"), self.python_globals)
        self.output = printed.getvalue()
