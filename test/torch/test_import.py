"""What carries over from a module, and what is refused."""

import copy
import logging
import re

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from comparison import Comparison
from harness import changed, failure
from safetensors.torch import load_file
from torch import nn

import dtc

X = torch.ones(2, 4)


class Net(nn.Module):
    """Two layers and a buffer, around any function of the module and its inputs."""

    def __init__(self, function):
        super().__init__()
        self.first = nn.Linear(4, 4)
        self.second = nn.Linear(4, 4)
        self.register_buffer("average", torch.zeros(4))
        self.function = function

    def forward(self, x, **others):
        return self.function(self, x, **others)


def roles(imported):
    return {name: role for role, name in re.findall(r'train.state (\w+) @"(.*?)"', imported.text)}


def refusal(function, example=(X,), **options):
    with pytest.raises(dtc.InputError) as caught:
        dtc.from_torch(Net(function), example, **options)
    return str(caught.value)


class Blocks(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.5)) for _ in range(2)
        )
        self.blocks[1][0].weight = self.blocks[0][0].weight
        self.register_buffer("hidden", torch.full((4,), -torch.inf).where(torch.arange(4) > 2, 0))
        self.register_buffer("scale", torch.tensor(0.5), persistent=False)
        self.calls = 0

    def forward(self, batch, square=False):
        self.calls += 1
        self.blocks[0].register_forward_hook(lambda *_: None)
        x = batch["x"]
        for block in self.blocks:
            x = block(x)
        loss = (x * self.scale + self.hidden).exp().sum() / len(x)
        return (loss * loss if square else loss), x


def test_names_ties_and_scopes_carry_over_and_the_module_is_unchanged(tmp_path):
    module = Blocks()
    before, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    imported = dtc.from_torch(module, ({"x": X}, True))
    assert module.training
    assert module.calls == 0
    assert not module.blocks[0]._forward_hooks
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(torch.equal(tensor, before[name]) for name, tensor in module.state_dict().items())

    imported.save(tmp_path / "new")
    text = (tmp_path / "new/model.mlir").read_text()
    weights = load_file(tmp_path / "new/weights.safetensors")
    assert len({file.stat().st_mode for file in (tmp_path / "new").iterdir()}) == 1
    assert 'train.input @"batch.x" : tensor<?x4xf32>' in text
    assert weights.keys() == before.keys() - {"blocks.1.0.weight", "hidden"}
    assert roles(imported)["blocks.0.1.num_batches_tracked"] == "statistic"
    assert 'train.scope = "blocks.1.0"' in text
    assert text.count("train.dropout") == 2
    assert f'loc("{__file__}":' in text

    restored = imported.state_dict(tmp_path / "new/weights.safetensors")
    assert restored.keys() == before.keys()
    assert all(torch.equal(tensor, before[name]) for name, tensor in restored.items())
    with pytest.raises(dtc.InputError, match=r"the weights lack blocks\.0\.0\.weight"):
        imported.state_dict({})

    frozen = dtc.from_torch(module.eval(), {"batch": {"x": X}})
    assert "train.dropout" not in frozen.text
    assert "statistic" not in roles(frozen).values()


def test_integer_buffers_survive_an_export_in_16_bits():
    net = Net(lambda net, x: (net.first(x) * net.places).mean())
    net.register_buffer("places", torch.arange(1000, 1004))
    imported = dtc.from_torch(net, (X,))
    rounded = {name: tensor.bfloat16() for name, tensor in imported.weights.items()}
    assert imported.state_dict(rounded)["places"].tolist() == [1000, 1001, 1002, 1003]


def test_modules_name_checkpoints_and_layers(tmp_path):
    class Deep(nn.Sequential):
        def forward(self, x):
            return super().forward(x).square().mean()

    module = Deep(*(nn.Sequential(nn.Linear(4, 4), nn.Tanh()) for _ in range(3)))
    comparison = Comparison(module, {"x": torch.randn(8, 4)}, tmp_path, batch=4)
    comparison.check(strategy={"recompute": {"checkpoints": ["0", "1.0", "1.1"]}})
    assert "only 3 layers" in failure(changed(comparison.job, parallel={"pipeline": 4}), tmp_path)


def in_inference_mode(net, x):
    with torch.inference_mode():
        fixed = net.first(x)
    return (fixed.clone() * net.second(x)).mean()


@pytest.mark.parametrize(
    "function",
    [
        in_inference_mode,
        lambda net, x: (net.first(x).data * net.second(x)).mean(),
        lambda net, x: F.cross_entropy(net.second(x), net.first(x).argmax(1)),
    ],
)
def test_a_parameter_without_a_gradient_is_frozen(function):
    found = roles(dtc.from_torch(Net(function), (X,)))
    assert (found["first.weight"], found["second.weight"]) == ("frozen", "parameter")


def test_a_masked_mean_does_not_depend_on_micro_batches(tmp_path):
    def masked_mean(net, x, mask):
        penalty = sum(p.square().sum() for p in net.parameters() if p.requires_grad)
        return (net.first(x).square() * mask).sum() / mask.sum() + 0.01 * penalty

    mask = torch.rand(12, 4) < 0.5
    mask[2:4] = False
    data = {"x": torch.randn(12, 4), "mask": mask}
    Comparison(Net(masked_mean), data, tmp_path, batch=6).check(train={"micro_batch_size": 2})


def test_weighted_classes_do_not_depend_on_micro_batches(tmp_path):
    net = Net(lambda net, x, y: net.loss(net.first(x), y))
    net.loss = nn.CrossEntropyLoss(torch.tensor([1.0, 5.0, 0.2, 2.0]), ignore_index=3)
    data = {"x": torch.randn(6, 4), "y": torch.tensor([0, 1, 3, 3, 2, 2])}
    Comparison(net, data, tmp_path, batch=6).check(train={"micro_batch_size": 2})


def test_a_sum_over_rows_gets_a_warning():
    with pytest.warns(UserWarning, match="grows with micro_batch_size"):
        dtc.from_torch(Net(lambda net, x: 2 * net.first(x).sum()), (X,))


def test_a_buffer_may_follow_a_moving_average(tmp_path):
    def averaging(net, x):
        hidden = net.first(x)
        with torch.no_grad():
            net.average.mul_(0.9).add_(hidden.mean(0), alpha=0.1)
        return hidden.square().mean()

    Comparison(Net(averaging), {"x": torch.randn(8, 4)}, tmp_path, batch=4, piece=2).check()


def test_stochastic_depth_drops_whole_rows_and_rests_in_evaluation(tmp_path):
    def dropping(net, x):
        if torch.rand([]) < 0.0:  # Transformers' layer drop, turned off
            return x.mean()
        kept = (0.75 + torch.rand(x.shape[0], 1)).floor_()
        return (net.first(x) * 0 + kept / 0.75).square().mean()

    comparison = Comparison(Net(dropping), {"x": torch.randn(2000, 4)}, tmp_path, batch=1000)
    run = comparison.train(data={"eval_fraction": 0.5})
    assert run.column("loss") == [pytest.approx(4 / 3, abs=0.1)]
    assert run.column("eval_loss") == [pytest.approx(1)]


def test_max_trips():
    def counted(net, x):
        def test(trip, x):
            return (trip < 100) & (x.abs().max() > 0.1)

        return torch.while_loop(test, lambda trip, x: (trip + 2, x / 2), (torch.tensor(4), x))[
            1
        ].mean()

    assert "max_trips 48 " in dtc.from_torch(Net(counted), (X,)).text
    assert "max_trips 5 " in dtc.from_torch(Net(counted), (X,), max_trips=5).text
    assert "max_trips must be" in refusal(counted, max_trips=0)


def over_positions(pick):
    def loss(net, x):
        def step(place, hidden):
            return place + 1, net.first(hidden + pick(x, place)).tanh()

        start = (torch.tensor(0), torch.zeros_like(x[:, 0]))
        return torch.while_loop(lambda place, _: place < x.size(1), step, start)[1].mean()

    return loss


def test_a_loop_picks_by_its_counter(tmp_path):
    data = {"x": torch.randn(4, 3, 4)}
    for pick in (lambda x, i: x[:, i], lambda x, i: x[:, i.item()]):
        assert "write x.select(1, i.item())" in refusal(over_positions(pick), data)
    net = Net(over_positions(lambda x, i: x.select(1, i.item())))
    Comparison(net, data, tmp_path, batch=4).check()


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return -gradient


def unsupported(net, x):
    spectrum = torch.fft.rfft(x).abs().sum()
    chosen = net.first(x)[x > 0].exp().mean()
    pairs = (x @ x.T).mean()
    others = x[1:].mean()
    branch = torch.cond(x.sum() > 0, lambda x: x.lgamma(), lambda x: -x, (x,)).mean()
    noise = torch.rand_like(x).mean()
    reverse = Reversed.apply(net.second(x)).mean()
    net.first.weight.data.clamp_(-1, 1)
    net.average = net.average * 0.9 + x.mean(0)
    return spectrum + chosen + pairs + others + branch + noise + reverse, x.digamma()


def test_all_that_is_unsupported_is_listed_with_its_line():
    message = refusal(unsupported)
    first = unsupported.__code__.co_firstlineno
    found = re.findall(rf"^{re.escape(__file__)}:(\d+): (\S+):", message, re.MULTILINE)
    assert sorted((int(line) - first, what) for line, what in found) == [
        (1, "aten.fft_rfft"),
        (2, "aten.index"),
        (3, "aten.matmul"),
        (4, "aten.slice"),
        (5, "aten.lgamma"),
        (6, "aten.rand_like"),
        (7, "Reversed"),
        (8, "aten.clamp_"),
        (9, "aten.mul"),
    ]
    assert "    pairs = (x @ x.T).mean()" in message


def test_a_line_is_quoted_once():
    lines = refusal(lambda net, x: (x.lgamma() + x.digamma()).mean()).splitlines()[1:]
    assert [line.split(": ")[1] for line in lines[:-1]] == ["aten.lgamma", "aten.digamma"]
    assert lines[-1].startswith("    lines = refusal(")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.BatchNorm1d(4, momentum=None), "first: its momentum must be a number"),
        (lambda: nn.utils.spectral_norm(nn.Linear(4, 4)), "does not take its argument 'out'"),
        (lambda: torch.jit.script(nn.Linear(4, 4)), "cannot trace TorchScript"),
        (lambda: nn.Linear(3, 4), r"forward was given x \[rows, 4\]$"),
    ],
)
def test_a_bad_layer_gets_its_cause_and_no_log(make, message, caplog):
    net = Net(lambda net, x: net.first(x).mean())
    net.first = make()
    with pytest.raises(dtc.InputError, match=message):
        dtc.from_torch(net, (X,))
    assert all(record.levelno < logging.WARNING for record in caplog.records)
    assert logging.getLogger().isEnabledFor(logging.ERROR)


@pytest.mark.parametrize(
    ("function", "example", "message"),
    [
        (lambda net, x: x, (X,), "must return a loss"),
        (lambda net, x: {"logits": x}, (X,), "without a loss"),
        (lambda net, x: x.mean(), (), "do not fit the module's forward"),
        (lambda net, x, y: x.mean(), {"x": X, "y": X.numpy()}, "y is a ndarray"),
        (lambda net, x: x.mean(), 3, "must be a tuple"),
        (lambda net, x, y: x.mean(), {"x": X, "y": X[0]}, r"x is \[2, 4\], y is \[4\]"),
        (lambda net, x, average: x.mean(), {"x": X, "average": X}, "both an input and a weight"),
        (lambda net, x: x.mean() if x.sum() > 0 else x.max(), (X,), r"\.py:\d+: .*torch\.cond"),
        (lambda net, x: x.mean() if x.size(0) < 20 else x.max(), (X,), r"\.py:\d+: .*batch size"),
        (lambda net, x: x.sum() / float(x.size(0)), (X,), "batch size"),
        (lambda net, x: x.view(2, 4).mean(), (X,), "batch size"),
    ],
)
def test_bad_modules_and_examples(function, example, message):
    assert re.search(message, refusal(function, example))


def test_training_without_files():
    module = Blocks().train()
    imported = dtc.from_torch(module, ({"x": X},))
    trainer = dtc.Trainer(dtc.compile(imported, train={"batch_size": 8}, optimizer={"name": "sgd"}))
    trainer.step({"batch.x": torch.randn(8, 4)})
    module.load_state_dict(imported.state_dict(trainer.parameters()))
    assert module.blocks[1][1].num_batches_tracked == 1
    assert not torch.equal(module.blocks[1][0].weight, imported.weights["blocks.0.0.weight"])
