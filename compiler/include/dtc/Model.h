// Models, and the builder that makes them. docs/api.md walks through an example.
#pragma once

#include "dtc/Tensor.h"

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace dtc {

namespace compiler {
class Graph;
struct Marks;
struct ModelContents;
struct Node;
struct Place;
} // namespace compiler

/// An input or a parameter of a model.
struct Declaration {
  std::string name;
  DType type = DType::Float32;
  Shape shape;
};

/// A function from one micro-batch to its mean loss, written for one device. It never changes, and
/// copies are cheap. Every member throws InputError on bad input.
class Model {
public:
  /// Reads the train dialect. `name` stands for the file in error messages.
  static Model parse(std::string_view text, const std::string &name = "model.mlir");
  static Model load(const std::filesystem::path &file);
  /// The train dialect. It does not hold the values that withWeights gives.
  std::string text() const;
  void save(const std::filesystem::path &file) const;

  const std::vector<Declaration> &inputs() const;
  /// Frozen ones and running statistics included.
  const std::vector<Declaration> &parameters() const;

  /// This model, with every parameter starting from the tensor of its name in `source`: a
  /// safetensors file, an index of shards, or a folder with either. They are read when it runs.
  /// `aoa` is a file of AOA statements to apply to them first.
  Model withWeights(const std::filesystem::path &source,
                    const std::filesystem::path &aoa = {}) const;
  /// The same from tensors in memory, which are copied.
  Model withWeights(const TensorViews &tensors) const;

  /// For dtc's own use, and no part of the API.
  explicit Model(compiler::ModelContents contents);
  const compiler::ModelContents &contents() const { return *shared; }

private:
  std::shared_ptr<const compiler::ModelContents> shared;
};

/// Where an op was called. Errors, at any later stage, point there.
struct Caller {
  /// It need only outlast the call.
  std::string_view file;
  unsigned line = 0;
  unsigned column = 0;

  static constexpr Caller current(std::source_location place = std::source_location::current()) {
    return {.file = place.file_name(), .line = place.line(), .column = place.column()};
  }
};

/// A tensor in a model that is being built. Its elements are Float32, Int64 or Bool.
class Value {
public:
  /// Using an empty value throws InputError.
  Value() = default;

  /// Starts with kRows if it has a part for each row of the micro-batch.
  Shape shape() const;
  DType type() const;
  /// Gives this value a name of its own, by which settings and reports refer to it.
  Value named(const std::string &name, Caller caller = Caller::current()) const;

  /// Tells tensor parallelism to cut this parameter along `dimension`. If that holds `groups` equal
  /// parts side by side, such as queries, keys and values, each part is cut on its own.
  Value split(std::int64_t dimension, std::int64_t groups = 1,
              Caller caller = Caller::current()) const;
  /// Tells it to leave this parameter whole. One with neither mark follows its uses.
  Value unsplit(Caller caller = Caller::current()) const;

private:
  friend class compiler::Graph;
  std::shared_ptr<const compiler::Node> node;
};

// How a parameter starts, unless the model is given weights.

struct Filled {
  double value = 0;
};
/// With mean 0.
struct Normal {
  double deviation = 1;
  /// A row that starts at zero, as a padding token's does.
  std::optional<std::int64_t> zeroRow = std::nullopt;
};
struct Uniform {
  double low = 0;
  double high = 1;
};
/// Row-major.
struct Elements {
  std::vector<float> values;
};
using Initializer = std::variant<Filled, Normal, Uniform, Elements>;

struct BatchNormOptions {
  /// How far each micro-batch moves the running statistics toward its own.
  double momentum = 0.1;
  double epsilon = 1e-5;
};

/// Builds one model. A mistake, such as shapes that do not fit, throws InputError from the call
/// that makes it, and building may go on. Use a builder and its values from one thread at a time.
class ModelBuilder {
public:
  /// Marks the ops that are made while it lives.
  class [[nodiscard]] Scope {
  public:
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    friend class ModelBuilder;
    Scope(std::shared_ptr<compiler::Graph> graph, compiler::Marks marks);

    std::shared_ptr<compiler::Graph> graph;
  };

  ModelBuilder();
  /// For dtc's own use, and no part of the API.
  explicit ModelBuilder(const compiler::Place &place);
  ModelBuilder(const ModelBuilder &) = delete;
  ModelBuilder &operator=(const ModelBuilder &) = delete;

  /// `shape` starts with kRows. `type` is Float32 or Int64.
  Value input(const std::string &name, const Shape &shape, DType type = DType::Float32,
              Caller caller = Caller::current());
  /// `name` is the whole name, whatever the scope. To tie weights, use one value twice.
  Value parameter(const std::string &name, const Shape &shape, const Initializer &initializer,
                  Caller caller = Caller::current());
  /// A parameter that is loaded, saved and exported, but never trained.
  Value frozenParameter(const std::string &name, const Shape &shape, const Initializer &initializer,
                        Caller caller = Caller::current());

  /// Normalizes each channel, along the last axis, over the micro-batch, and in evaluation by its
  /// running statistics. As in PyTorch, it declares `name`.weight, .bias, .running_mean,
  /// .running_var and .num_batches_tracked. It cannot stand in a loop or a branch.
  Value batchNorm(const std::string &name, const Value &input, const BatchNormOptions &options = {},
                  Caller caller = Caller::current());

  Value constant(double value, DType type = DType::Float32, Caller caller = Caller::current());
  /// Copies the elements.
  Value constant(const TensorView &elements, Caller caller = Caller::current());
  /// Each element's own index along `axis`, as Int64. Rows count within the micro-batch.
  Value iota(const Shape &shape, std::int64_t axis = 0, Caller caller = Caller::current());
  /// The number of rows in the micro-batch, as a Float32 scalar.
  Value rows(Caller caller = Caller::current());

  /// Ops belong to the layer of this name. Nested names are joined with dots.
  Scope scope(const std::string &name);
  /// Ops belong to the guarded region: the only one that goes low under AMP's `useFp16Guard`.
  Scope lowPrecision();
  /// A device guard: ops run on this stage of a pipeline, counted from 0.
  Scope stage(std::int64_t index, Caller caller = Caller::current());

  /// `loss` is the micro-batch's mean, a Float32 scalar. `weight` is what it counts for in the mean
  /// over a batch: by default its rows. It may depend on inputs only.
  Model finish(const Value &loss, const std::optional<Value> &weight = std::nullopt,
               Caller caller = Caller::current());

private:
  std::shared_ptr<compiler::Graph> graph;
};

//===------------------------------------------------------------------------------------------===//
// Element by element. Operands broadcast as in NumPy, and must have one element type.
//===------------------------------------------------------------------------------------------===//

/// A value, or a plain number that takes the other operand's element type. It is never named:
/// arguments convert to it, which is how even an operator learns its caller.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value, Caller caller = Caller::current())
      : value(std::move(value)), caller(caller) {}
  Operand(double number, Caller caller = Caller::current()) : value(number), caller(caller) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Value, double> value;
  Caller caller;
};

Value operator+(const Operand &lhs, const Operand &rhs);
Value operator-(const Operand &lhs, const Operand &rhs);
Value operator*(const Operand &lhs, const Operand &rhs);
Value operator/(const Operand &lhs, const Operand &rhs);
Value operator-(const Operand &input);
Value maximum(const Operand &lhs, const Operand &rhs);
Value minimum(const Operand &lhs, const Operand &rhs);

Value equal(const Operand &lhs, const Operand &rhs);
Value notEqual(const Operand &lhs, const Operand &rhs);
Value less(const Operand &lhs, const Operand &rhs);
Value lessOrEqual(const Operand &lhs, const Operand &rhs);
Value greater(const Operand &lhs, const Operand &rhs);
Value greaterOrEqual(const Operand &lhs, const Operand &rhs);
Value logicalAnd(const Operand &lhs, const Operand &rhs);
Value logicalOr(const Operand &lhs, const Operand &rhs);
Value logicalNot(const Value &input, Caller caller = Caller::current());
/// Two plain numbers give Float32.
Value select(const Value &condition, const Operand &onTrue, const Operand &onFalse);
Value cast(const Value &input, DType type, Caller caller = Caller::current());
/// The input, which gets no gradient through this use.
Value stopGradient(const Value &input, Caller caller = Caller::current());

Value abs(const Value &input, Caller caller = Caller::current());
Value exp(const Value &input, Caller caller = Caller::current());
Value log(const Value &input, Caller caller = Caller::current());
Value sqrt(const Value &input, Caller caller = Caller::current());
Value tanh(const Value &input, Caller caller = Caller::current());
Value erf(const Value &input, Caller caller = Caller::current());
Value sin(const Value &input, Caller caller = Caller::current());
Value cos(const Value &input, Caller caller = Caller::current());
Value relu(const Value &input, Caller caller = Caller::current());
Value sigmoid(const Value &input, Caller caller = Caller::current());
Value silu(const Value &input, Caller caller = Caller::current());
Value gelu(const Value &input, Caller caller = Caller::current());
/// GELU's tanh approximation, as in GPT-2.
Value geluTanh(const Value &input, Caller caller = Caller::current());

//===------------------------------------------------------------------------------------------===//
// Shapes and reductions. Negative axes count from the end, and kRows always stays first.
//===------------------------------------------------------------------------------------------===//

using Axes = std::vector<std::int64_t>;

Value broadcast(const Value &input, const Shape &shape, Caller caller = Caller::current());
Value reshape(const Value &input, const Shape &shape, Caller caller = Caller::current());
/// Axis i of the result is axis `permutation[i]` of the input.
Value transpose(const Value &input, const Axes &permutation, Caller caller = Caller::current());
/// Indices [begin, end) along `axis`.
Value slice(const Value &input, std::int64_t axis, std::int64_t begin, std::int64_t end,
            Caller caller = Caller::current());
Value concat(const std::vector<Value> &inputs, std::int64_t axis,
             Caller caller = Caller::current());

/// The axes disappear. With none given, all do.
Value sum(const Value &input, const Axes &axes = {}, Caller caller = Caller::current());
Value mean(const Value &input, const Axes &axes = {}, Caller caller = Caller::current());
Value amax(const Value &input, const Axes &axes = {}, Caller caller = Caller::current());

/// A product in einsum notation, such as "btk,nk->btn".
Value matmul(const std::string &equation, const Value &lhs, const Value &rhs,
             Caller caller = Caller::current());
/// result[...] = input[..., indices[...]].
Value gather(const Value &input, const Value &indices, Caller caller = Caller::current());

//===------------------------------------------------------------------------------------------===//
// Layers. Unless they say otherwise, they work along the last axis.
//===------------------------------------------------------------------------------------------===//

/// The label that crossEntropy leaves out.
inline constexpr std::int64_t kIgnoredLabel = -100;

/// A linear layer's weight is [out, in] in PyTorch, and [in, out] in GPT-2 and Paddle.
enum class WeightLayout : std::uint8_t { OutIn, InOut };

struct AttentionOptions {
  bool causal = false;
  /// By default 1 / sqrt(head size).
  std::optional<double> scale = std::nullopt;
  double dropout = 0;
  /// [rows, heads, query positions, key positions], where any of the first three may be 1. A Bool
  /// one says which keys are seen, and a Float32 one is added to the scaled scores. It must not
  /// depend on a trained parameter. A query that sees no key gives zeros.
  std::optional<Value> mask = std::nullopt;
};

Value linear(const Value &input, const Value &weight,
             const std::optional<Value> &bias = std::nullopt,
             WeightLayout layout = WeightLayout::OutIn, Caller caller = Caller::current());
/// Rows of `table`. The `padding` row gets no gradient.
Value embedding(const Value &table, const Value &indices,
                std::optional<std::int64_t> padding = std::nullopt,
                Caller caller = Caller::current());
Value layerNorm(const Value &input, const Value &weight,
                const std::optional<Value> &bias = std::nullopt, double epsilon = 1e-5,
                Caller caller = Caller::current());
Value rmsNorm(const Value &input, const Value &weight, double epsilon = 1e-6,
              Caller caller = Caller::current());
Value softmax(const Value &input, Caller caller = Caller::current());
/// The mean over the labels that are not kIgnoredLabel, or 0 if there is none.
Value crossEntropy(const Value &logits, const Value &labels, Caller caller = Caller::current());
/// The identity in evaluation.
Value dropout(const Value &input, double rate, Caller caller = Caller::current());
/// Llama's rotary position embedding of [rows, positions, heads, head size].
Value rotary(const Value &input, double base = 10000, Caller caller = Caller::current());
/// The same with the angle per position given for each of the head size / 2 pairs.
Value rotary(const Value &input, const std::vector<double> &frequencies,
             Caller caller = Caller::current());
/// Operands and result are [rows, positions, heads, head size]. Keys and values may have fewer
/// heads than queries.
Value attention(const Value &query, const Value &key, const Value &value,
                const AttentionOptions &options = {}, Caller caller = Caller::current());

//===------------------------------------------------------------------------------------------===//
// Windows that slide over [rows, 1 to 3 spatial axes, channels]. Channels come last.
//===------------------------------------------------------------------------------------------===//

/// One number for each spatial axis, or one for all. An empty list takes the default.
using Sizes = std::vector<std::int64_t>;

struct ConvolutionOptions {
  /// By default 1.
  Sizes stride = {};
  /// Zeros before the input, and after it unless `endPadding` is given. By default none.
  Sizes padding = {};
  Sizes endPadding = {};
  /// By default 1.
  Sizes dilation = {};
  /// The channels form this many equal runs, and each run of the result sees one of the input.
  std::int64_t groups = 1;
};

/// As for a convolution, but the default stride is the window's size.
struct PoolOptions {
  Sizes stride = {};
  Sizes padding = {};
  Sizes endPadding = {};
  Sizes dilation = {};
  /// Whether a last window that overhangs the end counts too: PyTorch's `ceil_mode`.
  bool ceil = false;
};

/// The weight is [out, in / groups, window...], as in PyTorch.
Value convolution(const Value &input, const Value &weight,
                  const std::optional<Value> &bias = std::nullopt,
                  const ConvolutionOptions &options = {}, Caller caller = Caller::current());
/// Padding is never the largest.
Value maxPool(const Value &input, const Sizes &size, const PoolOptions &options = {},
              Caller caller = Caller::current());
/// `countsPadding` is PyTorch's `count_include_pad`. To pool over whole images, use `mean`.
Value averagePool(const Value &input, const Sizes &size, const PoolOptions &options = {},
                  bool countsPadding = true, Caller caller = Caller::current());

//===------------------------------------------------------------------------------------------===//
// Control flow that depends on data. A condition is one Bool scalar for the whole micro-batch.
// Callbacks run while the model is built. They may use values from around them and may nest, but
// what they make, other than inputs and parameters, leaves them only by being returned.
//===------------------------------------------------------------------------------------------===//

using Values = std::vector<Value>;

/// Replaces the values by what `body` makes of them for as long as `condition` holds of them, which
/// may be never. There is at least one, and they keep their shapes and types. `condition` is called
/// twice: for the initial values, and for the body's. A micro-batch that needs more than `maxTrips`
/// trips stops the job with an error that gives `name`.
Values whileLoop(const std::string &name, std::int64_t maxTrips, const Values &initial,
                 const std::function<Value(const Values &)> &condition,
                 const std::function<Values(const Values &)> &body,
                 Caller caller = Caller::current());
/// The values of one of two branches, which agree in shapes and types. The other is not computed.
Values ifElse(const Value &condition, const std::function<Values()> &onTrue,
              const std::function<Values()> &onFalse, Caller caller = Caller::current());

} // namespace dtc
