"""Small uses of PyTorch's ops, by family. Each maps x, of [rows, 4, 6], and labels below 6, of
[rows, 4], to a scalar or to a tensor that has the rows first."""

import math

import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn


class Layer(nn.Module):
    """A case with weights: `use` takes the layer before x and the labels."""

    def __init__(self, layer, use=lambda layer, x, y: layer(x)):
        super().__init__()
        self.layer = layer
        self.use = use

    def forward(self, x, y):
        return self.use(self.layer, x, y)


def image(x):
    return torch.stack([x, x.sin()], 1)


def on_image(layer):
    return Layer(layer, lambda layer, x, y: layer(image(x)))


def heads(x, count=2):
    return x.view(x.size(0), 4, count, -1).transpose(1, 2)


def in_place(x, y):
    z = x.clone()
    column = z[:, 1]
    z[:, :, ::2] = x[:, :, 1::2].cos()
    z.transpose(1, 2)[:, 2:4].mul_(3)
    z.view(-1, 24)[:, 5] += 1
    z.narrow(-1, 3, 3).sub_(0.5)
    z[y == 2] = 0.25
    return z.relu_() + column.unsqueeze(1)


def filled_in_turn(x, y):
    z = torch.zeros(x.shape[0], 3, 6)
    for place in range(3):
        z[:, place] = x[:, place] * x[:, place + 1]
    z[torch.arange(x.shape[0]), y[:, 0] % 3] = 2.0
    return z


def without_gradient(x, y):
    with torch.no_grad():
        scale = x.float().abs().amax(-1, keepdim=True)
    return x / scale + x.detach() * x


def both_halves(x, y):
    first, second = torch.cat([x, x.cos()]).tanh().chunk(2)
    return first * second


def attend(layer, x, y, **options):
    x = x.transpose(0, 1)
    padding = (y == 0) & (torch.arange(4) > 0)
    return layer(x, x, x, key_padding_mask=padding, **options)[0].transpose(0, 1)


POINTWISE = {
    "arithmetic": lambda x, y: (1 - x).add(x.exp(), alpha=2) / (2 + x * x) - y[..., None] / 3,
    "powers": lambda x, y: x**3 + (x * x + 1) ** -0.5 + x.abs() ** 1.7 + 2**x + x.square(),
    "roots": lambda x, y: (x * x + 1).rsqrt() + (x * x).log1p() + (x / 9).expm1() + x.erf(),
    "clamps": lambda x, y: x.relu().clamp(0, 1) + x.clamp(max=x.cos()) + x.maximum(-x.sin()),
    "rounding": lambda x, y: (3 * x).floor() + x.ceil() + (2 * x).round() + x % 0.7 + x.sign(),
    "integers": lambda x, y: (y * 10**9 + 7) // 13 % 5 + (-y).div(2, rounding_mode="trunc") + y**2,
    "logic": lambda x, y: ((x > 0) & ~(x > 1) | (y[..., None] == 2)) ^ x.isfinite(),
    "where": lambda x, y: torch.where(x > 0, x, 0.5).masked_fill(y[..., None] > 3, -2),
    "gelus": lambda x, y: F.gelu(x) + F.gelu(x, approximate="tanh") * F.silu(x) + F.mish(x),
    "elus": lambda x, y: F.elu(x) + F.selu(x) + F.celu(x, 2) + F.leaky_relu(x) + F.softplus(40 * x),
    "hard": lambda x, y: F.relu6(4 * x) + F.hardswish(3 * x) + F.logsigmoid(x) + F.softsign(x),
    "glu": lambda x, y: F.glu(x),
    "prelu": Layer(nn.PReLU(4)),
    "row_count": lambda x, y: x / x.size(0) + x * x.numel() ** -0.5,
    "without_gradient": without_gradient,
}

SHAPES = {
    "flat_rows": lambda x, y: x.view(-1, 3).softmax(-1).view(-1, 8, 3),
    "rows_inside": lambda x, y: (
        x.permute(1, 0, 2).reshape(-1, 6).sin().view(4, -1, 6).movedim(1, 0)
    ),
    "regrouped": lambda x, y: x.transpose(1, 2).reshape(-1, 4, 6) * x,
    "slices": lambda x, y: x[:, 1:, ::2] * x[:, :-1, -3:] + x[:, -1, None, 1::2],
    "split": lambda x, y: torch.stack(x.split(2, -1)[::-1], 1) * x.unbind(2)[3][:, None, :, None],
    "token": lambda x, y: torch.cat([torch.arange(6.0).expand(x.size(0), 1, -1), x], 1),
    "both_halves": both_halves,
    "repeats": lambda x, y: x.repeat(1, 2, 1) * x.repeat_interleave(2, 1),
    "flip_roll": lambda x, y: x.flip(1, 2) * x.roll((1, -2), (1, 2)) + x.tril(1),
    "pads": lambda x, y: F.pad(x, (2, -1), value=3) * F.pad(x, (1, 0), "reflect"),
    "unfold": lambda x, y: x.unfold(2, 3, 2) * x.diagonal(1, 2, 1)[:, None, None],
    "patches": lambda x, y: F.unfold(image(x), (2, 3), (2, 1), (1, 0), 2),
    "shuffle": lambda x, y: F.pixel_shuffle(x.view(-1, 4, 2, 3), 2),
    "in_place": in_place,
    "filled_in_turn": filled_in_turn,
    "gather": lambda x, y: x.gather(2, y[..., None]) + x.gather(1, y[:, :1, None] % 4),
    "last_token": lambda x, y: x[torch.arange(x.size(0)), y.argmax(1) - 1],
    "fixed_indices": lambda x, y: x[:, [3, 0, 1]].index_select(2, torch.tensor([5, 5, 2])),
    "paired_indices": lambda x, y: x[:, [0, 2], [1, -1]],
    "scatter": lambda x, y: x.scatter(2, y[..., None], 2.0).scatter_add(
        1, y[..., None].expand_as(x) % 4, x
    ),
    "one_hot": lambda x, y: F.one_hot(y, 6) * x,
    "embedding": Layer(nn.Embedding(6, 6, padding_idx=2), lambda table, x, y: table(y) * x),
}

REDUCTIONS = {
    "sums": lambda x, y: x.sum(1) * x.mean((1, 2))[:, None] + x.mean(0)[0] + y.sum(1)[:, None],
    "extremes": lambda x, y: x.round().add(x - x.detach()).max(2).values + x.amin(2) + x.argmin(2),
    "spread": lambda x, y: x.var(-1) + x.std(-1, unbiased=False) + x.var(),
    "norms": lambda x, y: F.normalize(x, dim=1) + x.norm(1, 2, True) + (x * 0).norm(),
    "cosine": lambda x, y: F.cosine_similarity(x, x.cos(), -1),
    "logarithms": lambda x, y: x.log_softmax(1) + x.logsumexp(-1, True) + x.softmax(1),
    "running": lambda x, y: x.cumsum(2) + (y > 1).cumsum(1)[..., None] + x.prod(1, True),
    "any_all": lambda x, y: (x > 1).any(-1) + 2 * (x > -1).all(-1),
    "topk": lambda x, y: math.prod(x.topk(2)) + x.sort(1).values[..., :2],
    "products": lambda x, y: x @ x.mT @ x + torch.baddbmm(x, x @ x.mT, x, alpha=0.1) / 9,
    "einsum": lambda x, y: torch.einsum("...ik,...jk,...jl->...li", x, x.sin(), x.cos()),
    "over_rows": lambda x, y: x[:, 0].T @ x[:, 1] @ torch.ones(6) * x,
    "cross_entropy": lambda x, y: F.cross_entropy(x.transpose(1, 2), y, ignore_index=1),
    "smoothed": lambda x, y: F.cross_entropy(
        x.view(-1, 6), y.view(-1), torch.arange(1.0, 7), ignore_index=1, label_smoothing=0.1
    ),
    "soft_labels": lambda x, y: F.cross_entropy(x[:, 0], x[:, 1].softmax(-1), reduction="none"),
    "nll": lambda x, y: F.nll_loss(x[:, 0].log_softmax(-1), y[:, 0]),
    "errors": lambda x, y: sum(
        loss(x, x.cos()) for loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss)
    ),
    "binary": lambda x, y: (
        F.binary_cross_entropy(x.sigmoid(), (x > 0.3).float())
        + F.binary_cross_entropy_with_logits(x, x.sin().abs(), pos_weight=torch.arange(6.0))
    ),
    "divergence": lambda x, y: F.kl_div(x.log_softmax(2), x.softmax(1), reduction="batchmean"),
}

LAYERS = {
    "layer_norm": Layer(nn.LayerNorm([4, 6])),
    "rms_norm": Layer(nn.RMSNorm(6)),
    "group_norm": on_image(nn.GroupNorm(1, 2)),
    "instance_norm": Layer(nn.InstanceNorm1d(4, affine=True)),
    "frozen_batch_norm": Layer(nn.BatchNorm1d(4).eval()),
    "weight_norm": Layer(nn.utils.parametrizations.weight_norm(nn.Linear(6, 2))),
    "bilinear": Layer(nn.Bilinear(6, 6, 2), lambda layer, x, y: layer(x, x.cos())),
    "causal": lambda x, y: F.scaled_dot_product_attention(*[heads(x)] * 3, is_causal=True),
    "grouped": lambda x, y: F.scaled_dot_product_attention(
        heads(x), *[heads(x[..., :3], 1)] * 2, (y > 3)[:, None, None], enable_gqa=True
    ),
    "trained_mask": lambda x, y: F.scaled_dot_product_attention(x, x, x[..., :2], x[..., :4]),
    "attention": Layer(nn.MultiheadAttention(6, 2), attend),
    "fused_attention": Layer(
        nn.MultiheadAttention(6, 2), lambda *given: attend(*given, need_weights=False)
    ),
    "lstm": Layer(nn.LSTM(6, 2, batch_first=True), lambda layer, x, y: layer(x)[0]),
    "gru": Layer(
        nn.GRU(6, 2, bidirectional=True),
        lambda layer, x, y: layer(x[:, :2].transpose(0, 1))[1].transpose(0, 1),
    ),
}

WINDOWS = {
    "conv1d": Layer(nn.Conv1d(4, 2, 2, padding="same", groups=2)),
    "conv2d": on_image(nn.Conv2d(2, 3, (2, 3), (1, 2), 1, (2, 1), padding_mode="circular")),
    "frames": Layer(nn.Conv1d(2, 3, 3), lambda f, x, y: f(x.view(-1, 2, 6)).view(-1, 2, 3, 4)),
    "transposed": on_image(nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2)),
    "max_pool": on_image(nn.MaxPool2d(3, 2, 1, ceil_mode=True)),
    "average_pool": on_image(nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
    "adaptive_average": on_image(nn.AdaptiveAvgPool2d((3, 4))),
    "adaptive_max": Layer(nn.AdaptiveMaxPool1d(2)),
    "nearest": on_image(nn.Upsample(scale_factor=(2, 1.5))),
    "bicubic": on_image(nn.Upsample((5, 4), mode="bicubic")),
    "batch_norm": Layer(nn.BatchNorm1d(4, affine=False), lambda f, x, y: f(x) * f(x.cos())),
}

FAMILIES = {
    "pointwise": POINTWISE,
    "shapes": SHAPES,
    "reductions": REDUCTIONS,
    "layers": LAYERS,
    "windows": WINDOWS,
}
