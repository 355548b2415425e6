"""dtc works from its CPack archive: outside the checkout, moved, and in a bare environment."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DTC_BIN", ROOT / "build" / "bin")).parent
ENVIRONMENT = Path(sys.prefix)
BARE = {"PATH": os.defpath, "CUDA_VISIBLE_DEVICES": "-1"}
# What examples/loop/job.yaml works out.
LOOP_LOSSES = pytest.approx([7.59375e-5, 4.66930e-4], rel=1e-4)
# dtc is built with Clang. The system's g++ is likely to have an older libstdc++ too.
GCC = shutil.which("x86_64-conda-linux-gnu-g++") or "g++"
SYSTEM_GCC = shutil.which("g++", path=os.defpath) or GCC


def run(*command, env=BARE, status=0):
    """Returns both output streams."""
    result = subprocess.run(
        list(map(str, command)),
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def cmake(*arguments, **options):
    return run(shutil.which("cmake"), *arguments, **options)


def configure(source, prefix, compiler, *flags, status=0):
    """Configures a copy of a project, in ./NAME/build."""
    folder = Path(shutil.copytree(source, source.name, dirs_exist_ok=True))
    launcher = shutil.which("ccache")
    return cmake(
        *("-S", folder, "-B", folder / "build", "-G", "Ninja", *flags),
        f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={f'{launcher};base_dir={Path.cwd()}' if launcher else ''}",
        status=status,
    )


def build(source, prefix, compiler):
    configure(source, prefix, compiler)
    folder = Path(source.name, "build")
    cache = {key: os.environ[key] for key in os.environ if re.match("HOME|XDG_|CCACHE_", key)}
    cmake("--build", folder, env=BARE | cache)
    return folder.resolve()


def losses_of(folder):
    return [json.loads(line)["loss"] for line in Path(folder, "metrics.jsonl").open()]


@pytest.fixture(scope="module", autouse=True)
def prefix(tmp_path_factory):
    """The tests work in the folder that holds it."""
    scratch = tmp_path_factory.mktemp("install")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(scratch)
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", scratch, env=None)
        (archive,) = scratch.glob("dtc-*.tar.gz")
        shutil.rmtree("_CPack_Packages")
        cmake("-E", "tar", "xf", archive)
        shutil.copytree(ROOT / "examples" / "loop", "loop")
        yield Path(archive.name.removesuffix(".tar.gz")).rename(scratch / "moved prefix")


@pytest.fixture(scope="module")
def dtc(prefix):
    return prefix / "bin" / "dtc"


def test_nothing_names_the_checkout(prefix):
    assert (prefix / "share" / "doc" / "dtc" / "LICENSE").exists()
    for file in filter(Path.is_file, prefix.rglob("*")):
        contents = file.read_bytes().replace(bytes(ENVIRONMENT), b"")
        for folder in (ROOT, BUILD):
            for found in re.finditer(re.escape(bytes(folder)) + rb"[/:\0\"]", contents):
                assert re.match(rb"[\w.]", contents[found.start() - 1 :][:1]), (file, folder)


def test_no_code_or_state_is_in_two_places(prefix):
    owners = {}
    for file in [*prefix.glob("lib/*.so"), prefix / "bin" / "dtc", prefix / "bin" / "dtc-opt"]:
        symbols = run("llvm-nm", "--defined-only", file, env=None)
        for name in re.findall(r" [TDB] (_ZN3dtc\w+)", symbols):
            assert owners.setdefault(name, file) == file, name
    assert {file.name for file in owners.values()} >= {"libdtc-runtime.so", "libdtc-compiler.so"}


def test_find_package_refuses_what_it_lacks(prefix):
    for request, complaint in [
        ("99", "requested version"),
        ("0.1 COMPONENTS x", "no component 'x'"),
    ]:
        Path("find.cmake").write_text(f"find_package(dtc {request} REQUIRED)")
        flags = ["-DCMAKE_PROJECT_INCLUDE=" + str(Path("find.cmake").resolve())]
        assert complaint in configure(ROOT / "examples" / "gather", prefix, GCC, *flags, status=1)
    shutil.rmtree("gather")


def test_dtc_trains_on_two_ranks(dtc):
    assert "2 ranks" in run(dtc, "train", "loop/job.yaml", "--out", "two", env=BARE | {"PATH": ""})
    assert losses_of("two")[:2] == LOOP_LOSSES


def test_another_environment_brings_its_own_mpiexec(dtc):
    other = Path("other").resolve()
    (other / "bin").mkdir(parents=True)
    (other / "lib").symlink_to(ENVIRONMENT / "lib")
    (other / "bin" / "mpiexec").write_text("#!/bin/sh\necho the other mpiexec\n")
    (other / "bin" / "mpiexec").chmod(0o755)
    settings = BARE | {"LD_LIBRARY_PATH": str(other / "lib")}
    assert "the other mpiexec" in run(dtc, "train", "loop/job.yaml", "--out", "none", env=settings)


def test_the_embedding_example_trains(prefix):
    folder = build(ROOT / "examples" / "embed", prefix, GCC)
    assert "y = 3.000 x -2.000" in run(folder / "dtc-example-fit-line")


def test_the_runtime_serves_alone(dtc):
    alone = Path("alone").resolve()
    for component in ("runtime", "development"):
        cmake("--install", BUILD, "--prefix", alone, "--component", component)
    refusal = configure(ROOT / "examples" / "gather", alone, GCC, status=1)
    assert "Only dtc's runtime is installed here" in refusal

    runner = build(ROOT / "test" / "install" / "runner", alone, SYSTEM_GCC) / "dtc-example-runner"
    for program in (runner, alone / "bin" / "dtc-run"):
        libraries = re.findall(r"(\S+) =>", run("ldd", program))
        assert any("dnnl" in name for name in libraries)
        assert not any("MLIR" in name or "LLVM" in name for name in libraries)
    one_rank = ("--set", "parallel.data=1", "--set", "train.micro_batch_size=1")
    run(dtc, "compile", "loop/job.yaml", *one_rank, "-o", "loop.program")
    assert [float(loss) for loss in run(runner, "loop.program").split()] == LOOP_LOSSES
    assert "absent" in run(runner, "absent", status=2)


def test_the_plugin_passes_its_test_and_trains(prefix, dtc):
    folder = build(ROOT / "examples" / "ema", prefix, shutil.which("clang++"))
    run(shutil.which("ctest"), "--test-dir", folder, "--output-on-failure", "--no-tests=error")

    # The plugin was linked to the libraries in the old place.
    moved = prefix.rename(prefix.with_name("moved again"))
    try:
        train = [moved / "bin" / "dtc", "train", "ema/job.yaml", "--plugin", folder / "ema.so"]
        run(
            *train,
            "--pass=step:ema{decay=0.75}",
            "--set=train.steps=2",
            "--set=checkpoint.every=1",
            "--out=ema/run",
        )
    finally:
        moved.rename(prefix)

    def export(step, *flags):
        run(dtc, "export", f"ema/run/checkpoints/step-{step}", "--to=ema/out", "--force", *flags)
        return load_file("ema/out/model.safetensors")

    before, after, weights = export(1, "--state=ema"), export(2, "--state=ema"), export(2)
    assert after.keys() == weights.keys()
    for name, weight in weights.items():
        np.testing.assert_allclose(after[name], 0.75 * before[name] + 0.25 * weight, atol=1e-6)
