"""The strategy, FSDP, loop and bf16 examples."""

import itertools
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
RIVALS = [{"lars", "lamb", "dgc"}, {"dgc", "localsgd", "adaptive_localsgd", "sharding"}]


def suggestions() -> list[Job]:
    """The sections that each `--set` line of the strategy example changes."""
    found = []
    for line in (ROOT / "examples" / "strategy" / "job.yaml").read_text().splitlines():
        if line.startswith("#   --set"):
            settings = (word.split("=", 1) for word in shlex.split(line[1:])[1::2])
            keys = ((*key.split("."), yaml.safe_load(value)) for key, value in settings)
            found.append({section: {key: value} for section, key, value in keys})
    return found


def shortened(path: Path, sizes: list[int], bias: bool = True) -> Job:
    """A job of the strategy example, with first values that the reference can read."""
    torch.manual_seed(0)
    weights = {}
    for i, shape in enumerate(itertools.pairwise(sizes)):
        weights[f"fc_{i}.w_0"] = torch.randn(shape) / shape[0] ** 0.5
        if bias:
            weights[f"fc_{i}.b_0"] = torch.randn(shape[1]) / 10
    save_file(weights, path.with_suffix(".safetensors"))
    job = yaml.safe_load(path.read_text())
    return changed(
        job,
        model={
            "ir": str(path.with_name(job["model"]["ir"])),
            "weights": str(path.with_suffix(".safetensors")),
        },
        data={"tensors": str(path.with_name(job["data"]["tensors"])), "shuffle": False},
        train={"steps": 8},
    )


@pytest.fixture(scope="module")
def example(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return example_with_data("strategy", tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="module")
def net(example: Path) -> Job:
    return shortened(example, [32, 64, 256, 2])


@pytest.fixture(scope="module")
def pipeline_net(example: Path) -> Job:
    job = shortened(example.with_name("pipeline.yaml"), [32, *6 * [64], 2])
    return changed(job, train={"micro_batch_size": 2})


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


def with_sections(job: Job, **sections: Job) -> Job:
    """A pipeline has one replica, which takes all four micro-batches."""
    job = changed(job, **sections)
    if "pipeline" not in job["strategy"]:
        return job
    fitted = {"gradient_merge": {"k_steps": 4}, "sharding": {"sharding_degree": 1}}
    return changed(
        job,
        strategy={
            name: job["strategy"][name] | fitted[name] for name in job["strategy"].keys() & fitted
        },
    )


@pytest.mark.parametrize("sections", suggestions(), ids=lambda sections: min(sections["strategy"]))
@pytest.mark.parametrize("model", ["net", "pipeline_net"])
def test_each_strategy_alone(
    model: str, sections: Job, request: pytest.FixtureRequest, tmp_path: Path
) -> None:
    # DGC starts after step 128. Over many more steps, fp32 would break some near tie differently.
    steps = 131 if "dgc" in sections["strategy"] else 8
    job = with_sections(request.getfixturevalue(model), train={"steps": steps}, **sections)
    check_strategies(job, tmp_path)


@pytest.mark.parametrize("strategy", [{}, {"amp": {"use_pure_fp16": True}}], ids=["fp32", "fp16"])
def test_raw_product_crosses_stages(strategy: Job, example: Path, tmp_path: Path) -> None:
    job = shortened(example.with_name("boundary.yaml"), [4, 8, 5], bias=False)
    check_strategies(changed(job, strategy=strategy), tmp_path)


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
    return with_sections(net, strategy=strategy, optimizer=optimizer)


@pytest.mark.parametrize("seed", range(20))
def test_strategies_combine(seed: int, net: Job, pipeline_net: Job, tmp_path: Path) -> None:
    job = random_combination(pipeline_net if seed % 3 == 2 else net, seed)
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


@pytest.mark.parametrize("sharding", ["false", "true"])
def test_bf16_example_has_the_same_bits_at_both_levels(sharding: str, tmp_path: Path) -> None:
    path = example_with_data("bf16", tmp_path)
    first, second, exact = (
        train_file(
            path, tmp_path, "--set", f"strategy.amp={amp}", "--set", f"strategy.sharding={sharding}"
        )
        for amp in ("{level: O1}", "{level: O2}", "false")
    )
    reference.assert_identical(first, second)
    assert first.column("loss") != exact.column("loss")
    assert first.column("loss") == pytest.approx(exact.column("loss"), abs=1e-3)


@pytest.mark.parametrize("amp", ["false", "{level: O1, main_grad: true}"], ids=["fp32", "O1"])
def test_fsdp_example_has_the_same_losses_at_every_stage(amp: str, tmp_path: Path) -> None:
    path = example_with_data("fsdp", tmp_path)

    def run(*settings: str) -> Run:
        flags = (word for key in (f"strategy.amp={amp}", *settings) for word in ("--set", key))
        return train_file(path, tmp_path, *flags)

    full = run()
    others = [
        run(f"strategy.sharding={sharding}", "checkpoint=false")
        for sharding in ("{level: p_g_os}", "{stage: 2}", "{stage: 1}", "false")
    ]
    assert len(set(full.column("loss"))) == 20
    assert all(other.column("loss") == full.column("loss") for other in others)
    assert full.planned_bytes() == others[0].planned_bytes() < others[-1].planned_bytes()

    first = run("train.steps=1", "optimizer.learning_rate=0", "parallel.data=1").parameters()
    for name, value in full.parameters().items():
        assert value.equal(first[name]) == name.startswith("layers.1."), name
