"""The manual has every command, flag, job key and output field."""

import json
import re
import subprocess
import sys

import pytest
from pages import BIN, ROOT, inline_tokens

JOB = ROOT / "test" / "docs" / "job.yaml"
# Beside runs.md, which has what commands share.
PAGES_OF_COMMANDS = {
    "train": [],
    "compile": [],
    "export": [],
    "plan": ["planning.md", "search.md"],
    "check": ["check.md"],
    "calibrate": ["prediction.md"],
}


def run(program, *arguments):
    command = [BIN / program, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def on_job(command, *arguments):
    return run("dtc", command, JOB, "--set=data.text=README.md", *arguments)


def named_in(*pages):
    """The words within backticks."""
    tokens = (token for page in pages for token in inline_tokens(ROOT / "docs" / page))
    code = " ".join(token.content for token in tokens if token.type == "code_inline")
    return {*re.findall(r"[\w-]+", code), *re.findall(r"[\w.]+", code)}


def flags_in(usage):
    flags = set(re.findall(r"^ +(?:-\w,)? +(--[\w-]+)", usage, re.MULTILINE))
    assert "--help" in flags
    return flags


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_commands():
    usage = run("dtc", "--help")
    commands = set(re.findall(r"^  (\w+)  ", usage, re.MULTILINE))
    assert commands == PAGES_OF_COMMANDS.keys()
    assert commands | flags_in(usage) | flags_in(run("dtc-run", "--help")) <= named_in("runs.md")


@pytest.mark.parametrize("command", PAGES_OF_COMMANDS)
def test_flags(command):
    flags = flags_in(run("dtc", command, "--help"))
    assert flags <= named_in("runs.md", *PAGES_OF_COMMANDS[command])


def test_flags_of_the_tokenizer():
    usage = subprocess.check_output([sys.executable, "-m", "dtc.tokenize", "--help"], text=True)
    flags = set(re.findall(r"--[\w-]+", usage)) - {"--help"}
    assert "--chat" in flags
    assert flags <= named_in("data.md")


def test_job_keys():
    schema = "".join(path.read_text() for path in (ROOT / "compiler" / "job").glob("*Schema.cc"))
    keys = set(re.findall(r'(?:\b\w+\(\s*|\.name = )"(\w+)",', schema))
    assert {"version", "batch_size", "amp", "checkpoint_shape"} <= keys
    assert keys <= named_in("job.md")


def test_run_folder(tmp_path):
    settings = ["parallel.data=2", "strategy.amp.dtype=float16", "data.eval_fraction=0.05"]
    on_job("train", *(f"--set={each}" for each in settings), "--profile", "--out", tmp_path)
    written = [*(tmp_path / "metrics.jsonl").read_text().splitlines()]
    written.append((tmp_path / "summary.json").read_text())
    names = keys_in([json.loads(text) for text in written])
    names |= {re.sub(r"\d+", "TIME", path.name) for path in tmp_path.iterdir()}
    assert {"eval_loss", "loss_scale", "bytes_sent", "peak_rss_bytes", "trace.json"} <= names
    assert names <= named_in("runs.md")


@pytest.mark.parametrize(
    ("flags", "page"),
    [(["--set=parallel.data=2"], "planning.md"), (["--search", "--devices=1"], "search.md")],
)
def test_plan_fields(flags, page):
    assert keys_in(json.loads(on_job("plan", "--json", *flags))) <= named_in(page)
