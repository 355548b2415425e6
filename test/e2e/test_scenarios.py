"""The strategy, loop and bf16 examples."""

import random
import shlex
from pathlib import Path

import pytest
import reference
import torch
import yaml  # type: ignore[import-untyped]
from harness import (
    ROOT,
    Job,
    Run,
    changed,
    dtc,
    example_with_data,
    failure,
    train,
    train_file,
    write_job,
)
from safetensors.torch import save_file

LOOP_LOSSES = [
    7.593750e-5, 4.669303e-4, 6.281492e-5, 4.080537e-4, 5.296032e-5,
    3.547736e-4, 4.437483e-5, 3.072830e-4, 3.701731e-5, 2.653729e-4,
]  # fmt: skip

OPTIMIZERS = {"lars": ["momentum"], "dgc": ["momentum"], "lamb": ["adam", "adamw"]}
RIVALS = [{"lars", "lamb", "dgc"}, {"dgc", "localsgd", "adaptive_localsgd"}]


def suggestions() -> list[Job]:
    """The sections that each `--set` line of the strategy example changes."""
    found = []
    for line in (ROOT / "examples" / "strategy" / "job.yaml").read_text().splitlines():
        if line.startswith("#   --set"):
            settings = (word.split("=", 1) for word in shlex.split(line[1:])[1::2])
            keys = ((*key.split("."), yaml.safe_load(value)) for key, value in settings)
            found.append({section: {key: value} for section, key, value in keys})
    return found


@pytest.fixture(scope="module")
def net(tmp_path_factory: pytest.TempPathFactory) -> Job:
    """The strategy example, shortened, with first values that the reference can read."""
    path = example_with_data("strategy", tmp_path_factory.mktemp("examples"))
    torch.manual_seed(0)
    weights = {}
    for i, shape in enumerate([(32, 64), (64, 256), (256, 2)]):
        weights[f"fc_{i}.w_0"] = torch.randn(shape) / shape[0] ** 0.5
        weights[f"fc_{i}.b_0"] = torch.randn(shape[1]) / 10
    save_file(weights, path.with_name("weights.safetensors"))
    files = {"ir": "model.mlir", "weights": "weights.safetensors"}
    return changed(
        yaml.safe_load(path.read_text()),
        model={key: str(path.with_name(file)) for key, file in files.items()},
        data={"tensors": str(path.with_name("rows.safetensors")), "shuffle": False},
        train={"steps": 8},
    )


def check_strategies(job: Job, scratch: Path) -> Run:
    if job["optimizer"]["name"] != "momentum":
        # A large epsilon keeps Adam from magnifying the rounding of tiny gradients.
        job = changed(job, optimizer={"epsilon": 1e-3})
    run = train(job, scratch)
    if "amp" not in job["strategy"]:
        reference.assert_matches(run, job)
        return run
    assert not any(run.column("skipped"))
    # Rounding changes some of DGC's choices.
    reference.assert_near(run, job, 0.1 if "dgc" in job["strategy"] else 0.02)
    return run


@pytest.mark.parametrize("sections", suggestions(), ids=lambda sections: min(sections["strategy"]))
def test_each_strategy_alone(sections: Job, net: Job, tmp_path: Path) -> None:
    # DGC starts after step 128. Over many more steps, fp32 would break some near tie differently.
    steps = 131 if "dgc" in sections["strategy"] else 8
    check_strategies(changed(net, train={"steps": steps}, **sections), tmp_path)


def random_combination(net: Job, seed: int) -> Job:
    chance = random.Random(seed)
    strategy: Job = {}
    for sections in chance.sample(suggestions(), chance.randint(3, 5)):
        strategy |= sections["strategy"]
    # These periods show within a short run.
    brief = {
        "dgc": {"rampup_begin_step": 2, "rampup_step": 4, "sparsity": [0.9, 0.99]},
        "localsgd": {"k_steps": 3},
        "adaptive_localsgd": {"init_k_steps": 3},
    }
    strategy |= {name: keys for name, keys in brief.items() if name in strategy}
    fitting = [name for key in strategy for name in OPTIMIZERS.get(key, [])]
    optimizer = {
        "name": chance.choice(fitting or ["momentum", "adam", "adamw"]),
        "clip": chance.choice([{}, {"global_norm": 0.5}, {"norm": 0.2}, {"value": 0.02}]),
    } | chance.choice([{}, {"weight_decay": 0.01}, {"l1": 0.001}])
    return changed(net, strategy=strategy, optimizer=optimizer)


@pytest.mark.parametrize("seed", range(20))
def test_strategies_combine(seed: int, net: Job, tmp_path: Path) -> None:
    job = random_combination(net, seed)
    if any(len(rivals & job["strategy"].keys()) > 1 for rivals in RIVALS):
        assert "cannot be given with strategy." in failure(job, tmp_path)
    else:
        check_strategies(job, tmp_path)


@pytest.mark.parametrize(("name", "optimizer"), [("lars", "adam"), ("dgc", "sgd"), ("lamb", "sgd")])
def test_rewrite_needs_its_optimizer(name: str, optimizer: str, net: Job, tmp_path: Path) -> None:
    message = failure(changed(net, strategy={name: True}, optimizer={"name": optimizer}), tmp_path)
    assert f"strategy.{name}: rewrites the update of {OPTIMIZERS[name][0]}" in message


def test_any_rank_prints_its_programs(net: Job, tmp_path: Path) -> None:
    path = write_job(changed(net, strategy={"amp": {"use_pure_fp16": True}, "asp": True}), tmp_path)
    for part in ("startup", "main"):
        assert "xf16>" in dtc("compile", path, "--print", part, "--rank", 1).stdout


def test_loop_example(tmp_path: Path) -> None:
    run = train_file(ROOT / "examples" / "loop" / "job.yaml", tmp_path)
    assert run.column("loss") == pytest.approx(LOOP_LOSSES, rel=1e-5)
    # Adam would hide a wrongly scaled gradient. Each of the nine entries has the same.
    assert run.column("grad_norm")[0] == pytest.approx(3 * 8.4375e-4, rel=1e-5)
    assert run.parameters()["weight"].flatten().tolist() == pytest.approx(
        9 * [0.04173773], rel=1e-5
    )


def test_bf16_example_has_the_same_bits_at_both_levels(tmp_path: Path) -> None:
    path = example_with_data("bf16", tmp_path)
    first, second, exact = (
        train_file(path, tmp_path, "--set", f"strategy.amp={amp}")
        for amp in ("{level: O1}", "{level: O2}", "false")
    )
    reference.assert_identical(first, second)
    assert first.column("loss") != exact.column("loss")
    assert first.column("loss") == pytest.approx(exact.column("loss"), abs=1e-3)
