// Value and ModelBuilder.
#include "python/native/Callers.h"
#include "python/native/Tensors.h"

namespace dtc::python {
namespace {

DTC_ANNOTATED_OBJECT(InitializerLike, "Filled | Normal | Uniform | dtc._convert.TensorLike");
DTC_ANNOTATED_OBJECT(NumberOrTensor, "float | dtc._convert.TensorLike");

using Binary = Value (*)(const Operand &, const Operand &);

void bindOperators(nb::class_<Value> &value) {
  const auto bind = [&](const char *name, Binary apply, const char *reflectedName = nullptr) {
    value.def(
        name,
        [apply](const Value &self, const ValueOrNumber &other) {
          return apply(toOperand(self), toOperand(other));
        },
        nb::is_operator());
    if (reflectedName != nullptr)
      value.def(
          reflectedName,
          [apply](const Value &self, double other) {
            return apply(toOperand(other), toOperand(self));
          },
          nb::is_operator());
  };
  bind("__add__", operator+, "__radd__");
  bind("__sub__", operator-, "__rsub__");
  bind("__mul__", operator*, "__rmul__");
  bind("__truediv__", operator/, "__rtruediv__");
  bind("__and__", logicalAnd, "__rand__");
  bind("__or__", logicalOr, "__ror__");
  bind("__eq__", equal);
  bind("__ne__", notEqual);
  bind("__lt__", less);
  bind("__le__", lessOrEqual);
  bind("__gt__", greater);
  bind("__ge__", greaterOrEqual);
  value.def("__neg__", [](const Value &self) { return -toOperand(self); })
      .def("__invert__", located(logicalNot))
      .def("__abs__", located(dtc::abs))
      .def("__bool__", [](const Value &) -> bool {
        throw nb::type_error("a dtc.Value has no elements until the model runs; branch with "
                             "dtc.if_else or dtc.select, and combine conditions with & and |");
      });
  // Or NumPy would make an array of values out of `array * value`.
  value.attr("__array_ufunc__") = nb::none();
}

void bindValue(nb::module_ &module) {
  nb::class_<Value> value(
      module, "Value",
      "A tensor of float32, int64 or bool in a model that is being built.\n\n"
      "Operators work element by element and broadcast as in NumPy. Element types never convert "
      "by themselves, but a plain number takes the other operand's.");
  value
      .def_prop_ro(
          "shape", [](const Value &self) { return toTuple(self.shape()); },
          "Starts with `ROWS` if it has a part for each row of the micro-batch.")
      .def_prop_ro("dtype", [](const Value &self) { return toNumPy(self.type()); })
      .def("named", located(&Value::named), "name"_a,
           "Gives this value a name, by which settings and reports refer to it, and returns it.")
      .def("split", located(&Value::split), "dimension"_a, "groups"_a = 1,
           "Tells tensor parallelism to cut this parameter along `dimension`, and returns it.\n\n"
           "If that holds `groups` equal parts side by side, each part is cut on its own.")
      .def("unsplit", located(&Value::unsplit),
           "Tells tensor parallelism to leave this parameter whole, and returns it.")
      .def("__repr__", [](const Value &self) {
        return nb::str("<dtc.Value {}{}>").format(toString(self.type()), toString(self.shape()));
      });
  bindOperators(value);
}

void bindInitializers(nb::module_ &module) {
  nb::class_<Filled>(module, "Filled", "Starts a parameter with one value in every element.")
      .def(nb::init<double>(), "value"_a = Filled().value)
      .def_ro("value", &Filled::value)
      .def("__repr__",
           [](const Filled &self) { return nb::str("dtc.Filled({})").format(self.value); });
  nb::class_<Normal>(module, "Normal",
                     "Draws a parameter with mean 0. `zero_row` starts at zero, as a padding "
                     "token's does.")
      .def(nb::init<double, std::optional<std::int64_t>>(), "deviation"_a = Normal().deviation,
           nb::kw_only(), "zero_row"_a = nb::none())
      .def_ro("deviation", &Normal::deviation)
      .def_ro("zero_row", &Normal::zeroRow)
      .def("__repr__", [](const Normal &self) {
        return nb::str("dtc.Normal({}, zero_row={})").format(self.deviation, self.zeroRow);
      });
  nb::class_<Uniform>(module, "Uniform", "Draws a parameter from [low, high).")
      .def(nb::init<double, double>(), "low"_a = Uniform().low, "high"_a = Uniform().high)
      .def_ro("low", &Uniform::low)
      .def_ro("high", &Uniform::high)
      .def("__repr__", [](const Uniform &self) {
        return nb::str("dtc.Uniform({}, {})").format(self.low, self.high);
      });
}

/// A NumPy array of `type`, or with none, of the model's type for its kind of element.
nb::object toModelArray(nb::handle tensor, const std::string &what, nb::handle type) {
  return converter("model_array")(toArray(TensorArgument(tensor, what).view()), type, what);
}

Initializer toInitializer(nb::handle given, const std::string &name, const Shape &shape) {
  if (std::variant<Filled, Normal, Uniform> drawn; nb::try_cast(given, drawn))
    return std::visit([](const auto &kind) { return Initializer(kind); }, drawn);
  const std::string what = "the initializer of '" + name + "'";
  const TensorArgument tensor(toModelArray(given, what, toNumPy(DType::Float32)), what);
  const TensorView &view = tensor.view();
  if (view.shape != shape)
    throw InputError(what + " has shape " + toString(view.shape) + ", not " + toString(shape));
  const auto *first = reinterpret_cast<const float *>(view.bytes.data());
  return Elements{{first, first + elementCount(shape)}};
}

Value addParameter(ModelBuilder &builder, const std::string &name, const Shape &shape,
                   const InitializerLike &given, bool isFrozen) {
  const Initializer initializer = toInitializer(given, name, shape);
  return isFrozen ? builder.frozenParameter(name, shape, initializer, pythonCaller())
                  : builder.parameter(name, shape, initializer, pythonCaller());
}

Value addConstant(ModelBuilder &builder, const NumberOrTensor &value,
                  const std::optional<TypeLike> &given) {
  const std::optional<DType> type = given ? std::optional(toDType(*given)) : std::nullopt;
  if (PyFloat_Check(value.ptr()) || PyLong_CheckExact(value.ptr()))
    return builder.constant(nb::cast<double>(nb::float_(value)), type.value_or(DType::Float32),
                            pythonCaller());
  const std::string what = "the constant";
  const nb::object array =
      toModelArray(value, what, type ? nb::object(toNumPy(*type)) : nb::none());
  return builder.constant(TensorArgument(array, what).view(), pythonCaller());
}

/// A scope that lives from `with` to the block's end.
class Scope {
public:
  explicit Scope(std::function<ModelBuilder::Scope()> open) : open(std::move(open)) {}

  // NOLINTNEXTLINE(modernize-make-unique): a scope cannot be moved
  void enter() { entered.push_back(std::shared_ptr<void>(new ModelBuilder::Scope(open()))); }
  void leave() {
    if (!entered.empty())
      entered.pop_back();
  }

private:
  std::function<ModelBuilder::Scope()> open;
  std::vector<std::shared_ptr<void>> entered;
};

void bindScopes(nb::module_ &module, nb::class_<ModelBuilder> &builder) {
  nb::class_<Scope>(module, "_Scope")
      .def("__enter__", &Scope::enter)
      .def(
          "__exit__", [](Scope &self, const nb::args &) { self.leave(); },
          nb::sig("def __exit__(self, *exception: object) -> None"));
  const nb::keep_alive<0, 1> keepsBuilder;
  builder
      .def(
          "scope",
          [](ModelBuilder &self, const std::string &name) {
            return Scope([&self, name] { return self.scope(name); });
          },
          "name"_a, keepsBuilder,
          "For `with`: ops belong to the layer of this name. Nested names are joined with dots.")
      .def(
          "low_precision",
          [](ModelBuilder &self) { return Scope([&self] { return self.lowPrecision(); }); },
          keepsBuilder, "For `with`: under `use_fp16_guard`, only these ops run in 16 bits.")
      .def(
          "stage",
          [](ModelBuilder &self, std::int64_t index) {
            return Scope([&self, index] { return self.stage(index, pythonCaller()); });
          },
          "index"_a, keepsBuilder, "For `with`: ops run on this stage of a pipeline, from 0.");
}

} // namespace

void bindBuilder(nb::module_ &module) {
  module.attr("ROWS") = kRows;
  bindValue(module);
  bindInitializers(module);

  nb::class_<ModelBuilder> builder(module, "ModelBuilder",
                                   "Builds one model. A mistake raises `InputError` from the call "
                                   "that makes it, and building may go on.");
  builder.def(nb::init<>())
      .def(
          "input",
          [](ModelBuilder &self, const std::string &name, const Shape &shape,
             const TypeLike &type) {
            return self.input(name, shape, toDType(type), pythonCaller());
          },
          "name"_a, "shape"_a, "dtype"_a = "float32",
          "`shape` starts with `ROWS`. `dtype` is float32 or int64.")
      .def("parameter", addParameter, "name"_a, "shape"_a, "initializer"_a, nb::kw_only(),
           "frozen"_a = false,
           "`name` is the whole name, whatever the scope. To tie weights, use one value twice.\n\n"
           "A frozen parameter is loaded, saved and exported, but never trained.")
      .def(
          "batch_norm",
          [](ModelBuilder &self, const std::string &name, const Value &input, double momentum,
             double epsilon) {
            return self.batchNorm(name, input, {.momentum = momentum, .epsilon = epsilon},
                                  pythonCaller());
          },
          "name"_a, "input"_a, nb::kw_only(), "momentum"_a = BatchNormOptions().momentum,
          "epsilon"_a = BatchNormOptions().epsilon,
          "Normalizes each channel, along the last axis, over the micro-batch.\n\n"
          "As in PyTorch, it declares `name`.weight, .bias, .running_mean, .running_var and "
          ".num_batches_tracked, and evaluation uses the running statistics.")
      .def("constant", addConstant, "value"_a, "dtype"_a = nb::none(),
           "By default a plain number is float32, and a tensor is float32, int64 or bool after "
           "its kind.")
      .def("iota", located(&ModelBuilder::iota), "shape"_a, "axis"_a = 0,
           "Each element's own index along `axis`, as int64. Rows count within the micro-batch.")
      .def("rows", located(&ModelBuilder::rows),
           "The number of rows in the micro-batch, as a float32 scalar.")
      .def("finish", located(&ModelBuilder::finish), "loss"_a, "weight"_a = nb::none(),
           "`loss` is the micro-batch's mean, a float32 scalar.\n\n"
           "`weight` is what it counts for in the mean over a batch: by default its rows. It may "
           "depend on inputs only.");
  bindScopes(module, builder);
}

} // namespace dtc::python
