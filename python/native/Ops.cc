// The ops that are functions. Those that are operators belong to Value.
#include "python/native/Callers.h"
#include "python/native/Gil.h"
#include "python/native/Tensors.h"

#include <mutex>

namespace dtc::python {
namespace {

/// Axes or sizes. One number stands for a list of one.
using Numbers = std::variant<std::int64_t, std::vector<std::int64_t>>;

template <typename Item>
std::vector<Item> listOf(const std::variant<Item, std::vector<Item>> &given) {
  const auto *one = std::get_if<Item>(&given);
  return one != nullptr ? std::vector{*one} : std::get<std::vector<Item>>(given);
}

void bindPointwise(nb::module_ &module) {
  const auto bindUnary = [&](const char *name, Value (*op)(const Value &, Caller),
                             const char *description) {
    module.def(name, located(op), "input"_a, description);
  };
  bindUnary("abs", abs, "The absolute value of each element.");
  bindUnary("exp", exp, "e to the power of each element.");
  bindUnary("log", log, "The natural logarithm of each element.");
  bindUnary("sqrt", sqrt, "The square root of each element.");
  bindUnary("tanh", tanh, "The hyperbolic tangent of each element.");
  bindUnary("erf", erf, "The error function of each element.");
  bindUnary("sin", sin, "The sine of each element.");
  bindUnary("cos", cos, "The cosine of each element.");
  bindUnary("relu", relu, "max(x, 0).");
  bindUnary("sigmoid", sigmoid, "1 / (1 + exp(-x)).");
  bindUnary("silu", silu, "x * sigmoid(x).");
  bindUnary("gelu", gelu, "The exact GELU.");
  bindUnary("gelu_tanh", geluTanh, "GELU's tanh approximation, as in GPT-2.");
  bindUnary("stop_gradient", stopGradient, "The input, which gets no gradient through this use.");

  const auto bindBinary = [&](const char *name, Value (*op)(const Operand &, const Operand &),
                              const char *description) {
    module.def(
        name,
        [op](const ValueOrNumber &lhs, const ValueOrNumber &rhs) {
          return op(toOperand(lhs), toOperand(rhs));
        },
        "lhs"_a, "rhs"_a, description);
  };
  bindBinary("maximum", maximum, "The larger of each pair of elements.");
  bindBinary("minimum", minimum, "The smaller of each pair of elements.");

  module.def(
      "select",
      [](const Value &condition, const ValueOrNumber &onTrue, const ValueOrNumber &onFalse) {
        return select(condition, toOperand(onTrue), toOperand(onFalse));
      },
      "condition"_a, "on_true"_a, "on_false"_a, "NumPy's `where`. Two plain numbers give float32.");
  module.def(
      "cast",
      [](const Value &input, const TypeLike &type) {
        return dtc::cast(input, toDType(type), pythonCaller());
      },
      "input"_a, "dtype"_a, "Converts to float32, int64 or bool.");
}

void bindShapes(nb::module_ &module) {
  module.def("broadcast", located(broadcast), "input"_a, "shape"_a, "NumPy's `broadcast_to`.");
  module.def("reshape", located(reshape), "input"_a, "shape"_a,
             "The same elements in another shape. `ROWS` stays first, and no size is inferred.");
  module.def("transpose", located(transpose), "input"_a, "permutation"_a,
             "Axis i of the result is axis `permutation[i]` of the input.");
  module.def("slice", located(dtc::slice), "input"_a, "axis"_a, "begin"_a, "end"_a,
             "Indices [begin, end) along `axis`.");
  module.def("concat", located(concat), "inputs"_a, "axis"_a, "Joins values along an axis.");
  module.def("matmul", located(matmul), "equation"_a, "lhs"_a, "rhs"_a,
             "A product in einsum notation, such as 'btk,nk->btn'.");
  module.def("gather", located(gather), "input"_a, "indices"_a,
             "result[...] = input[..., indices[...]].");

  const auto bindReduction = [&](const char *name, Value (*op)(const Value &, const Axes &, Caller),
                                 const char *description) {
    module.def(
        name,
        [op](const Value &input, const Numbers &axes) {
          return op(input, listOf(axes), pythonCaller());
        },
        "input"_a, "axes"_a = nb::tuple(), description);
  };
  bindReduction("sum", sum, "The sum over `axes`, which disappear. With none given, all do.");
  bindReduction("mean", mean, "The mean over `axes`, which disappear. With none given, all do.");
  bindReduction("amax", amax, "The maximum over `axes`, which disappear. With none given, all do.");
}

void bindLayers(nb::module_ &module) {
  module.attr("IGNORED_LABEL") = kIgnoredLabel;
  module.def(
      "linear",
      [](const Value &input, const Value &weight, const std::optional<Value> &bias,
         std::string_view layout) {
        return linear(input, weight, bias,
                      choose<WeightLayout>(
                          "layout", layout,
                          {{"out_in", WeightLayout::OutIn}, {"in_out", WeightLayout::InOut}}),
                      pythonCaller());
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "layout"_a = "out_in",
      "The weight's `layout` is 'out_in', as in PyTorch, or 'in_out', as in GPT-2 and Paddle.");
  module.def("embedding", located(embedding), "table"_a, "indices"_a, nb::kw_only(),
             "padding"_a = nb::none(), "Rows of `table`. The `padding` row gets no gradient.");
  module.def("layer_norm", located(layerNorm), "input"_a, "weight"_a, "bias"_a = nb::none(),
             nb::kw_only(), "epsilon"_a = 1e-5, "Normalizes along the last axis.");
  module.def("rms_norm", located(rmsNorm), "input"_a, "weight"_a, nb::kw_only(), "epsilon"_a = 1e-6,
             "Divides by the root mean square along the last axis.");
  module.def("softmax", located(softmax), "input"_a, "Along the last axis.");
  module.def(
      "cross_entropy", located(crossEntropy), "logits"_a, "labels"_a,
      "The mean over the labels that are not `IGNORED_LABEL`, or 0 if there is none. Classes "
      "lie along the last axis.");
  module.def("dropout", located(dropout), "input"_a, "rate"_a, "The identity in evaluation.");
  module.def(
      "rotary", [](const Value &input, double base) { return rotary(input, base, pythonCaller()); },
      "input"_a, "base"_a = 10000.0,
      "Llama's rotary position embedding of [rows, positions, heads, head size].");
  module.def(
      "rotary",
      [](const Value &input, const std::vector<double> &frequencies) {
        return rotary(input, frequencies, pythonCaller());
      },
      "input"_a, nb::kw_only(), "frequencies"_a,
      "The same with the angle per position given for each of the head size / 2 pairs.");
  module.def(
      "attention",
      [](const Value &query, const Value &key, const Value &value, bool isCausal,
         std::optional<double> scale, double rate, const std::optional<Value> &mask) {
        return attention(query, key, value,
                         {.causal = isCausal, .scale = scale, .dropout = rate, .mask = mask},
                         pythonCaller());
      },
      "query"_a, "key"_a, "value"_a, nb::kw_only(), "causal"_a = false, "scale"_a = nb::none(),
      "dropout"_a = 0.0, "mask"_a = nb::none(),
      "Operands and result are [rows, positions, heads, head size].\n\n"
      "Keys and values may have fewer heads than queries. `scale` is by default 1 / sqrt(head "
      "size). `mask` is [rows, heads, queries, keys], where any of the first three may be 1. A "
      "bool "
      "one says which keys are seen, and a float32 one is added to the scaled scores.");
}

/// `extras` are the arguments, and then the description, that `pool` takes after PoolOptions.
template <typename... Flags, typename... Extras>
void bindPool(nb::module_ &module, const char *name, auto pool, const Extras &...extras) {
  module.def(
      name,
      [pool](const Value &input, const Numbers &size, const Numbers &stride, const Numbers &padding,
             const Numbers &endPadding, const Numbers &dilation, bool ceil, Flags... flags) {
        return pool(input, listOf(size),
                    {.stride = listOf(stride),
                     .padding = listOf(padding),
                     .endPadding = listOf(endPadding),
                     .dilation = listOf(dilation),
                     .ceil = ceil},
                    flags..., pythonCaller());
      },
      "input"_a, "size"_a, nb::kw_only(), "stride"_a = nb::tuple(), "padding"_a = 0,
      "end_padding"_a = nb::tuple(), "dilation"_a = 1, "ceil"_a = false, extras...);
}

void bindWindows(nb::module_ &module) {
  module.def(
      "convolution",
      [](const Value &input, const Value &weight, const std::optional<Value> &bias,
         const Numbers &stride, const Numbers &padding, const Numbers &endPadding,
         const Numbers &dilation, std::int64_t groups) {
        return convolution(input, weight, bias,
                           {.stride = listOf(stride),
                            .padding = listOf(padding),
                            .endPadding = listOf(endPadding),
                            .dilation = listOf(dilation),
                            .groups = groups},
                           pythonCaller());
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0,
      "end_padding"_a = nb::tuple(), "dilation"_a = 1, "groups"_a = 1,
      "Slides a window over [rows, 1 to 3 spatial axes, channels]. Channels come last.\n\n"
      "The weight is [out, in / groups, window...], as in PyTorch. An option is one number for "
      "each "
      "spatial axis, or one for all. `end_padding` is by default `padding`.");
  bindPool(module, "max_pool", maxPool,
           "Takes options as `convolution` does, but the default stride is the window's size.\n\n"
           "`ceil` is PyTorch's `ceil_mode`.");
  bindPool<bool>(module, "average_pool", averagePool, "count_padding"_a = true,
                 "Like `max_pool`. `count_padding` is PyTorch's `count_include_pad`.");
}

using Results = std::variant<Value, Values>;
using Condition = nb::typed<nb::callable, nb::ellipsis, Value>;
using Body = nb::typed<nb::callable, nb::ellipsis, Results>;
using Branch = nb::typed<nb::callable, Results()>;

template <typename Result>
Result callBack(nb::handle callback, const Values &arguments, const char *duty) {
  const nb::object returned = callback(*nb::cast(arguments, nb::rv_policy::copy));
  if (Result result; nb::try_cast(returned, result))
    return result;
  throw nb::type_error(nb::str("{}, not {!r}").format(duty, returned).c_str());
}

Values valuesFrom(nb::handle callback, const Values &arguments = {}) {
  return listOf(callBack<Results>(callback, arguments,
                                  "a body must return a dtc.Value or a sequence of them"));
}

/// Callbacks let other threads run, and a builder's bodies must end in the reverse of the order in
/// which they began.
std::unique_lock<std::recursive_mutex> awaitOtherThreadsBodies() {
  static std::recursive_mutex mutex;
  const WithoutGil released;
  return std::unique_lock(mutex);
}

void bindControlFlow(nb::module_ &module) {
  module.def(
      "while_loop",
      [](const std::string &name, std::int64_t maxTrips, const Values &initial,
         const Condition &condition, const Body &body) {
        const auto turn = awaitOtherThreadsBodies();
        return whileLoop(
            name, maxTrips, initial,
            [&](const Values &carried) {
              return callBack<Value>(condition, carried, "a condition must return a dtc.Value");
            },
            [&](const Values &carried) { return valuesFrom(body, carried); }, pythonCaller());
      },
      "name"_a, "max_trips"_a, "initial"_a, "condition"_a, "body"_a,
      "Replaces the values by `body(*values)` for as long as `condition(*values)` holds.\n\n"
      "The callbacks run now, the condition twice. A micro-batch that needs more than `max_trips` "
      "trips fails with an error that gives `name`.");
  module.def(
      "if_else",
      [](const Value &condition, const Branch &onTrue, const Branch &onFalse) {
        const auto turn = awaitOtherThreadsBodies();
        return ifElse(
            condition, [&] { return valuesFrom(onTrue); }, [&] { return valuesFrom(onFalse); },
            pythonCaller());
      },
      "condition"_a, "on_true"_a, "on_false"_a,
      "The values of one of two branches, which agree in shapes and types.\n\n"
      "`condition` is one bool scalar for the whole micro-batch. Both callbacks run now.");
}

} // namespace

void bindOps(nb::module_ &module) {
  bindPointwise(module);
  bindShapes(module);
  bindLayers(module);
  bindWindows(module);
  bindControlFlow(module);
}

} // namespace dtc::python
