// Tensors, shapes and element types, between Python and dtc.
#pragma once

#include "dtc/Tensor.h"
#include "python/native/Bindings.h"

#include <nanobind/ndarray.h>

#include <deque>

namespace dtc::python {

DTC_ANNOTATED_OBJECT(TensorLike, "dtc._convert.TensorLike");
DTC_ANNOTATED_OBJECT(Array, "dtc._convert.Array");
DTC_ANNOTATED_OBJECT(TypeLike, "numpy.typing.DTypeLike");
DTC_ANNOTATED_OBJECT(NumPyType, "numpy.dtype[numpy.generic]");
using ShapeTuple = nb::typed<nb::tuple, int, nb::ellipsis>;

/// A Python tensor as row-major elements on the host. They are copied only if they lie otherwise.
class TensorArgument {
public:
  /// `what` names it in an InputError.
  TensorArgument(nb::handle tensor, const std::string &what);
  TensorArgument(const TensorArgument &) = delete;
  TensorArgument &operator=(const TensorArgument &) = delete;

  const TensorView &view() const { return elements; }

private:
  nb::ndarray<nb::ro> source;
  std::vector<std::byte> packed;
  TensorView elements;
};

/// Python's own test for a mapping would let lists and tensors pass.
inline bool hasKeys(PyObject *object) { return nb::hasattr(object, "keys"); }

class NamedTensors : public nb::mapping {
  NB_OBJECT(NamedTensors, mapping, "collections.abc.Mapping[str, dtc._convert.TensorLike]", hasKeys)
};

/// Python tensors by name.
class TensorArguments {
public:
  void add(const std::string &name, nb::handle tensor) {
    all.insert_or_assign(name, owned.emplace_back(tensor, "the tensor for '" + name + "'").view());
  }
  const TensorViews &views() const { return all; }

private:
  std::deque<TensorArgument> owned;
  TensorViews all;
};

/// A copy that owns its memory. NumPy has no bfloat16, so that becomes float32.
Array toArray(const TensorView &tensor);
ShapeTuple toTuple(const Shape &shape);
NumPyType toNumPy(DType type);
DType toDType(nb::handle type);

} // namespace dtc::python
