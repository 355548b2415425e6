"""Builds a wheel from a git URL, installs it in a virtual environment, and trains from there."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support import BIN, ROOT, execute

import dtc

PIP = [sys.executable, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"]
BUILD_WHEEL = [*PIP, "wheel", "--no-index", "--no-deps", "--no-build-isolation"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit."""
    folder = tmp_path_factory.mktemp("repository")
    listed = execute("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    environment = {"PATH": os.environ["PATH"]}
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in [["init"], ["add", "--force", "."], [*identity, "commit", "--message=test"]]:
        execute("git", *command, cwd=folder, env=environment)
    return folder


def compile_commands(build, source):
    entries = json.loads((build / "compile_commands.json").read_text())
    return {x["command"].replace(str(build), "BUILD").replace(str(source), ".") for x in entries}


@pytest.mark.skipif(BIN.parent != ROOT / "build", reason="only ./dev's build has a wheel's flags")
def test_trains_from_a_wheel(repository, tmp_path):
    building = os.environ | {"TMPDIR": str(tmp_path)}
    url = f"git+{repository.as_uri()}"
    execute(*BUILD_WHEEL, "--no-clean", url, cwd=tmp_path, env=building, timeout=1500)
    # Only equal commands find the main build's objects in ccache.
    (build,) = tmp_path.glob("pip-*/build-wheel")
    assert not compile_commands(build, build.parent) - compile_commands(BIN.parent, ROOT)
    shutil.rmtree(build.parent)

    (wheel,) = tmp_path.glob(f"dtc-{dtc.__version__}-*.whl")
    venv = tmp_path / "a venv"
    execute(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    # It finds its libraries with no active environment.
    outside = {"PATH": os.defpath, "HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": "-1"}

    def run(name, *arguments, **options):
        return execute(venv / "bin" / name, *arguments, cwd=tmp_path, env=outside, **options).stdout

    run("python", *PIP[1:], "install", "--no-index", wheel)
    package = Path(run("python", "-c", "import dtc; print(dtc._native.__file__)").strip()).parent
    assert package.is_relative_to(venv)
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()

    assert "step-500" in run("python", ROOT / "examples" / "python" / "fit_sine.py", "sine")
    job = ROOT / "examples" / "loop" / "job.yaml"
    run("dtc", "train", job, "--out", "run", "--set", "train.steps=2", "--set", "parallel.data=2")
    assert len(json.loads((tmp_path / "run" / "summary.json").read_text())["ranks"]) == 2
    run("dtc-run", "missing.program", status=2)
    assert "train.while" in run("dtc-opt", job.with_name("model.mlir"))


def test_says_that_it_needs_the_environment(repository, tmp_path):
    outside = {name: value for name, value in os.environ.items() if name != "CONDA_PREFIX"}
    result = execute(*BUILD_WHEEL, repository, cwd=tmp_path, env=outside, status=1)
    assert "put `./dev exec` before this command" in " ".join(result.stderr.split())
