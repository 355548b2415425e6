from collections.abc import Callable, Mapping, Sequence
import os
import pathlib
from typing import overload

import numpy
import numpy.typing

import dtc._convert


def _version() -> str: ...

class Declaration:
    """An input or a parameter of a model."""

    @property
    def name(self) -> str: ...

    @property
    def dtype(self) -> numpy.dtype[numpy.generic]: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __repr__(self) -> str: ...

class Model:
    """
    A function from one micro-batch to its mean loss, written for one device. It never changes.
    """

    @staticmethod
    def parse(text: str, name: str = 'model.mlir') -> Model:
        """Reads the train dialect. `name` stands for the file in error messages."""

    @staticmethod
    def load(file: str | os.PathLike) -> Model:
        """Reads a .mlir file."""

    def text(self) -> str:
        """The train dialect, without the values that `with_weights` gives."""

    def save(self, file: str | os.PathLike) -> None:
        """Writes `text()`, for a job's `model.ir`."""

    @property
    def inputs(self) -> list[Declaration]: ...

    @property
    def parameters(self) -> list[Declaration]:
        """Frozen ones included."""

    @overload
    def with_weights(self, source: str | os.PathLike, *, aoa: str | os.PathLike | None = None) -> Model:
        """
        This model, starting from the tensors in a safetensors file, an index of shards, or a folder with either.

        Each `Trainer` reads them. `aoa` is a file of AOA statements to apply to them first.
        """

    @overload
    def with_weights(self, source: Mapping[str, dtc._convert.TensorLike]) -> Model:
        """
        This model, starting from a copy of these tensors: one for each parameter.
        """

    def __repr__(self) -> str: ...

def _mlp(sizes: Sequence[int], activation: str, bias: Sequence[bool], loss: str) -> Model: ...

def _from_config(config: str, sequence_length: int) -> Model: ...

def _from_pretrained(folder_or_name: str, sequence_length: int, overrides: str) -> Model: ...

ROWS: int = -1

class Value:
    """
    A tensor of float32, int64 or bool in a model that is being built.

    Operators work element by element and broadcast as in NumPy. Element types never convert by themselves, but a plain number takes the other operand's.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """Starts with `ROWS` if it has a part for each row of the micro-batch."""

    @property
    def dtype(self) -> numpy.dtype[numpy.generic]: ...

    def named(self, name: str) -> Value:
        """
        Gives this value a name, by which settings and reports refer to it, and returns it.
        """

    def split(self, dimension: int, groups: int = 1) -> Value:
        """
        Tells tensor parallelism to cut this parameter along `dimension`, and returns it.

        If that holds `groups` equal parts side by side, each part is cut on its own.
        """

    def unsplit(self) -> Value:
        """
        Tells tensor parallelism to leave this parameter whole, and returns it.
        """

    def __repr__(self) -> str: ...

    def __add__(self, arg: Value | float, /) -> Value: ...

    def __radd__(self, arg: float, /) -> Value: ...

    def __sub__(self, arg: Value | float, /) -> Value: ...

    def __rsub__(self, arg: float, /) -> Value: ...

    def __mul__(self, arg: Value | float, /) -> Value: ...

    def __rmul__(self, arg: float, /) -> Value: ...

    def __truediv__(self, arg: Value | float, /) -> Value: ...

    def __rtruediv__(self, arg: float, /) -> Value: ...

    def __and__(self, arg: Value | float, /) -> Value: ...

    def __rand__(self, arg: float, /) -> Value: ...

    def __or__(self, arg: Value | float, /) -> Value: ...

    def __ror__(self, arg: float, /) -> Value: ...

    def __eq__(self, arg: Value | float, /) -> Value: ...

    def __ne__(self, arg: Value | float, /) -> Value: ...

    def __lt__(self, arg: Value | float, /) -> Value: ...

    def __le__(self, arg: Value | float, /) -> Value: ...

    def __gt__(self, arg: Value | float, /) -> Value: ...

    def __ge__(self, arg: Value | float, /) -> Value: ...

    def __neg__(self) -> Value: ...

    def __invert__(self) -> Value: ...

    def __abs__(self) -> Value: ...

    def __bool__(self) -> bool: ...

    __array_ufunc__: None = None

class Filled:
    """Starts a parameter with one value in every element."""

    def __init__(self, value: float = 0.0) -> None: ...

    @property
    def value(self) -> float: ...

    def __repr__(self) -> str: ...

class Normal:
    """
    Draws a parameter with mean 0. `zero_row` starts at zero, as a padding token's does.
    """

    def __init__(self, deviation: float = 1.0, *, zero_row: int | None = None) -> None: ...

    @property
    def deviation(self) -> float: ...

    @property
    def zero_row(self) -> int | None: ...

    def __repr__(self) -> str: ...

class Uniform:
    """Draws a parameter from [low, high)."""

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None: ...

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    def __repr__(self) -> str: ...

class ModelBuilder:
    """
    Builds one model. A mistake raises `InputError` from the call that makes it, and building may go on.
    """

    def __init__(self) -> None: ...

    def input(self, name: str, shape: Sequence[int], dtype: numpy.typing.DTypeLike = 'float32') -> Value:
        """`shape` starts with `ROWS`. `dtype` is float32 or int64."""

    def parameter(self, name: str, shape: Sequence[int], initializer: Filled | Normal | Uniform | dtc._convert.TensorLike, *, frozen: bool = False) -> Value:
        """
        `name` is the whole name, whatever the scope. To tie weights, use one value twice.

        A frozen parameter is loaded, saved and exported, but never trained.
        """

    def batch_norm(self, name: str, input: Value, *, momentum: float = 0.1, epsilon: float = 1e-05) -> Value:
        """
        Normalizes each channel, along the last axis, over the micro-batch.

        As in PyTorch, it declares `name`.weight, .bias, .running_mean, .running_var and .num_batches_tracked, and evaluation uses the running statistics.
        """

    def constant(self, value: float | dtc._convert.TensorLike, dtype: numpy.typing.DTypeLike | None = None) -> Value:
        """
        By default a plain number is float32, and a tensor is float32, int64 or bool after its kind.
        """

    def iota(self, shape: Sequence[int], axis: int = 0) -> Value:
        """
        Each element's own index along `axis`, as int64. Rows count within the micro-batch.
        """

    def rows(self) -> Value:
        """The number of rows in the micro-batch, as a float32 scalar."""

    def finish(self, loss: Value, weight: Value | None = None) -> Model:
        """
        `loss` is the micro-batch's mean, a float32 scalar.

        `weight` is what it counts for in the mean over a batch: by default its rows. It may depend on inputs only.
        """

    def scope(self, name: str) -> _Scope:
        """
        For `with`: ops belong to the layer of this name. Nested names are joined with dots.
        """

    def low_precision(self) -> _Scope:
        """For `with`: under `use_fp16_guard`, only these ops run in 16 bits."""

    def stage(self, index: int) -> _Scope:
        """For `with`: ops run on this stage of a pipeline, from 0."""

class _Scope:
    def __enter__(self) -> None: ...

    def __exit__(self, *exception: object) -> None: ...

def abs(input: Value) -> Value:
    """The absolute value of each element."""

def exp(input: Value) -> Value:
    """e to the power of each element."""

def log(input: Value) -> Value:
    """The natural logarithm of each element."""

def sqrt(input: Value) -> Value:
    """The square root of each element."""

def tanh(input: Value) -> Value:
    """The hyperbolic tangent of each element."""

def erf(input: Value) -> Value:
    """The error function of each element."""

def sin(input: Value) -> Value:
    """The sine of each element."""

def cos(input: Value) -> Value:
    """The cosine of each element."""

def relu(input: Value) -> Value:
    """max(x, 0)."""

def sigmoid(input: Value) -> Value:
    """1 / (1 + exp(-x))."""

def silu(input: Value) -> Value:
    """x * sigmoid(x)."""

def gelu(input: Value) -> Value:
    """The exact GELU."""

def gelu_tanh(input: Value) -> Value:
    """GELU's tanh approximation, as in GPT-2."""

def stop_gradient(input: Value) -> Value:
    """The input, which gets no gradient through this use."""

def maximum(lhs: Value | float, rhs: Value | float) -> Value:
    """The larger of each pair of elements."""

def minimum(lhs: Value | float, rhs: Value | float) -> Value:
    """The smaller of each pair of elements."""

def select(condition: Value, on_true: Value | float, on_false: Value | float) -> Value:
    """NumPy's `where`. Two plain numbers give float32."""

def cast(input: Value, dtype: numpy.typing.DTypeLike) -> Value:
    """Converts to float32, int64 or bool."""

def broadcast(input: Value, shape: Sequence[int]) -> Value:
    """NumPy's `broadcast_to`."""

def reshape(input: Value, shape: Sequence[int]) -> Value:
    """
    The same elements in another shape. `ROWS` stays first, and no size is inferred.
    """

def transpose(input: Value, permutation: Sequence[int]) -> Value:
    """Axis i of the result is axis `permutation[i]` of the input."""

def slice(input: Value, axis: int, begin: int, end: int) -> Value:
    """Indices [begin, end) along `axis`."""

def concat(inputs: Sequence[Value], axis: int) -> Value:
    """Joins values along an axis."""

def matmul(equation: str, lhs: Value, rhs: Value) -> Value:
    """A product in einsum notation, such as 'btk,nk->btn'."""

def gather(input: Value, indices: Value) -> Value:
    """result[...] = input[..., indices[...]]."""

def sum(input: Value, axes: int | Sequence[int] = ()) -> Value:
    """The sum over `axes`, which disappear. With none given, all do."""

def mean(input: Value, axes: int | Sequence[int] = ()) -> Value:
    """The mean over `axes`, which disappear. With none given, all do."""

def amax(input: Value, axes: int | Sequence[int] = ()) -> Value:
    """The maximum over `axes`, which disappear. With none given, all do."""

IGNORED_LABEL: int = -100

def linear(input: Value, weight: Value, bias: Value | None = None, *, layout: str = 'out_in') -> Value:
    """
    The weight's `layout` is 'out_in', as in PyTorch, or 'in_out', as in GPT-2 and Paddle.
    """

def embedding(table: Value, indices: Value, *, padding: int | None = None) -> Value:
    """Rows of `table`. The `padding` row gets no gradient."""

def layer_norm(input: Value, weight: Value, bias: Value | None = None, *, epsilon: float = 1e-05) -> Value:
    """Normalizes along the last axis."""

def rms_norm(input: Value, weight: Value, *, epsilon: float = 1e-06) -> Value:
    """Divides by the root mean square along the last axis."""

def softmax(input: Value) -> Value:
    """Along the last axis."""

def cross_entropy(logits: Value, labels: Value) -> Value:
    """
    The mean over the labels that are not `IGNORED_LABEL`, or 0 if there is none. Classes lie along the last axis.
    """

def dropout(input: Value, rate: float) -> Value:
    """The identity in evaluation."""

@overload
def rotary(input: Value, base: float = 10000.0) -> Value:
    """
    Llama's rotary position embedding of [rows, positions, heads, head size].
    """

@overload
def rotary(input: Value, *, frequencies: Sequence[float]) -> Value:
    """
    The same with the angle per position given for each of the head size / 2 pairs.
    """

def attention(query: Value, key: Value, value: Value, *, causal: bool = False, scale: float | None = None, dropout: float = 0.0, mask: Value | None = None) -> Value:
    """
    Operands and result are [rows, positions, heads, head size].

    Keys and values may have fewer heads than queries. `scale` is by default 1 / sqrt(head size). `mask` is [rows, heads, queries, keys], where any of the first three may be 1. A bool one says which keys are seen, and a float32 one is added to the scaled scores.
    """

def convolution(input: Value, weight: Value, bias: Value | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, end_padding: int | Sequence[int] = (), dilation: int | Sequence[int] = 1, groups: int = 1) -> Value:
    """
    Slides a window over [rows, 1 to 3 spatial axes, channels]. Channels come last.

    The weight is [out, in / groups, window...], as in PyTorch. An option is one number for each spatial axis, or one for all. `end_padding` is by default `padding`.
    """

def max_pool(input: Value, size: int | Sequence[int], *, stride: int | Sequence[int] = (), padding: int | Sequence[int] = 0, end_padding: int | Sequence[int] = (), dilation: int | Sequence[int] = 1, ceil: bool = False) -> Value:
    """
    Takes options as `convolution` does, but the default stride is the window's size.

    `ceil` is PyTorch's `ceil_mode`.
    """

def average_pool(input: Value, size: int | Sequence[int], *, stride: int | Sequence[int] = (), padding: int | Sequence[int] = 0, end_padding: int | Sequence[int] = (), dilation: int | Sequence[int] = 1, ceil: bool = False, count_padding: bool = True) -> Value:
    """Like `max_pool`. `count_padding` is PyTorch's `count_include_pad`."""

def while_loop(name: str, max_trips: int, initial: Sequence[Value], condition: Callable[..., Value], body: Callable[..., Value | Sequence[Value]]) -> list[Value]:
    """
    Replaces the values by `body(*values)` for as long as `condition(*values)` holds.

    The callbacks run now, the condition twice. A micro-batch that needs more than `max_trips` trips fails with an error that gives `name`.
    """

def if_else(condition: Value, on_true: Callable[[], Value | Sequence[Value]], on_false: Callable[[], Value | Sequence[Value]]) -> list[Value]:
    """
    The values of one of two branches, which agree in shapes and types.

    `condition` is one bool scalar for the whole micro-batch. Both callbacks run now.
    """

class Job:
    """A model, data and settings, as a job file gives them."""

    @staticmethod
    def load(file: str | os.PathLike, overrides: Sequence[str] = ()) -> Job:
        """Reads YAML or JSON, then applies overrides such as 'train.steps=100'."""

    def to_yaml(self) -> str:
        """Text that loads as this job."""

    def __repr__(self) -> str: ...

class Program:
    """
    What `compile` makes. It holds native code, so trust a program file as you would an executable.
    """

    @staticmethod
    def load(file: str | os.PathLike) -> Program:
        """Refuses a file that is damaged, or from another version of dtc."""

    def save(self, file: str | os.PathLike) -> None:
        """Replaces an earlier program, but no other file."""

    @property
    def ranks(self) -> int:
        """How many processes must run it together."""

    @property
    def planned_bytes(self) -> int:
        """The most that any rank allocates for state, activations and buffers."""

    @property
    def input_names(self) -> list[str]:
        """The tensors that it reads from a batch."""

    def __repr__(self) -> str: ...

class _CompileOptions:
    def __init__(self, device: str, plugins: Sequence[str | os.PathLike], passes: Sequence[str], dump_ir: str | os.PathLike | None) -> None: ...

    @property
    def warnings(self) -> list[str]: ...

def _compile_job(arg0: Job, arg1: _CompileOptions, /) -> Program: ...

def _compile_model(arg0: Model, arg1: str, arg2: _CompileOptions, /) -> Program: ...

def _print_ir(arg0: Job, arg1: str, arg2: int, arg3: _CompileOptions, /) -> str: ...

def is_cuda_available() -> bool:
    """
    Whether this process has a GPU, and the libraries that a program for CUDA needs.
    """

def launched_ranks() -> int:
    """How many processes mpiexec or srun has started, or 1 without them."""

class StepResult:
    """Its names are those of metrics.jsonl."""

    @property
    def loss(self) -> float:
        """Before the update. It need not be finite."""

    @property
    def grad_norm(self) -> float:
        """Before clipping."""

    @property
    def learning_rate(self) -> float: ...

    @property
    def loss_scale(self) -> float:
        """This step's, or 1 without loss scaling."""

    @property
    def skipped(self) -> bool:
        """Whether loss scaling found an overflow."""

    def __repr__(self) -> str: ...

class Evaluation:
    """The result of `Trainer.evaluate`."""

    @property
    def loss(self) -> float: ...

    @property
    def weight(self) -> float:
        """What the loss counts for in a mean over batches."""

    def __repr__(self) -> str: ...

class Resumed:
    """The result of `Trainer.resume`."""

    @property
    def checkpoint(self) -> pathlib.Path:
        """The one that was read."""

    @property
    def note(self) -> str:
        """As it was saved."""

    def __repr__(self) -> str: ...

class Trainer:
    """
    One rank's part in training. Threads that share one take turns.

    For a program of several ranks, start as many processes with mpiexec. All make the same calls in the same order, and get the same results. Bad input on any rank raises `InputError` on all, and changes nothing.
    """

    def __init__(self, program: Program, *, threads: int = 0, cuda_graphs: bool = False, timeout: float = 1800.0) -> None:
        """
        Loads the program's weights, and draws the other parameters from its seed.

        With 0 `threads` the machine's ranks share its cores. `timeout` is the seconds that a call may wait for another rank.
        """

    def __repr__(self) -> str: ...

    def step(self, batch: Mapping[str, dtc._convert.TensorLike], *, split: bool = False) -> StepResult:
        """
        Applies the optimizer once.

        `batch` has a tensor for each input, with rows on the first axis. Other entries are left unread. Every rank passes all the rows or, with `split`, those of its replica.
        """

    def evaluate(self, batch: Mapping[str, dtc._convert.TensorLike], *, split: bool = False) -> Evaluation:
        """Computes the loss without dropout, and changes nothing."""

    def finish(self) -> None:
        """
        Call it after the last step. Under LocalSGD it averages the replicas' parameters.
        """

    @property
    def steps_taken(self) -> int:
        """Those before `resume` included."""

    @property
    def rows_taken(self) -> int:
        """The rows of all steps so far."""

    @property
    def rank(self) -> int:
        """This process's place among the ranks, from 0."""

    @property
    def replica(self) -> int:
        """Its data-parallel replica, from 0."""

    @property
    def replicas(self) -> int: ...

    @property
    def max_split_rows(self) -> int:
        """The most rows that one replica takes of a split batch."""

    @property
    def parameter_names(self) -> list[str]:
        """Frozen parameters and running statistics included."""

    def parameter(self, name: str) -> dtc._convert.Array:
        """A copy of the whole tensor in float32, however the ranks share it."""

    def set_parameter(self, name: str, value: dtc._convert.TensorLike) -> None:
        """Takes the whole tensor."""

    def parameters(self, *, aoa: str = '') -> _ParameterIterator:
        """
        Yields each parameter's name and a whole copy, after the AOA statements in `aoa`.

        Each is gathered when it is reached, so every rank must go equally far.
        """

    def state(self, parameter: str, name: str) -> dtc._convert.Array:
        """
        What the optimizer or a pass keeps for a parameter, whole: 'moment1', say.
        """

    def save(self, folder: str | os.PathLike, *, note: str = '', keep: int = 0) -> pathlib.Path:
        """
        Writes `folder`/checkpoints/step-N as `dtc train` does, and returns that path.

        `resume` gives `note` back. The newest `keep` checkpoints stay, or with 0 all do.
        """

    def resume(self, source: str | os.PathLike) -> Resumed:
        """
        Takes all state from a checkpoint of any layout, or from a folder's newest whole one.
        """

class _ParameterIterator:
    def __iter__(self) -> _ParameterIterator: ...

    def __next__(self) -> tuple[str, dtc._convert.Array]: ...

def export(source: str | os.PathLike, to: str | os.PathLike, *, dtype: numpy.typing.DTypeLike = 'float32', state: str | None = None, aoa: str | os.PathLike | None = None, force: bool = False) -> pathlib.Path:
    """
    Does what `dtc export` does, and returns the path of model.safetensors.

    `source` is a checkpoint, or a folder whose newest one is meant. One process calls it.
    """
