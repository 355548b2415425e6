#include "python/native/Tensors.h"

#include "python/native/Gil.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace dtc::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr auto kCodes = std::to_array<std::pair<DType, Code>>({
    {DType::Float32, Code::Float},
    {DType::Float64, Code::Float},
    {DType::Float16, Code::Float},
    {DType::BFloat16, Code::Bfloat},
    {DType::Int64, Code::Int},
    {DType::Int32, Code::Int},
    {DType::Int16, Code::Int},
    {DType::Int8, Code::Int},
    {DType::UInt64, Code::UInt},
    {DType::UInt32, Code::UInt},
    {DType::UInt16, Code::UInt},
    {DType::UInt8, Code::UInt},
    {DType::Bool, Code::Bool},
});

DType typeOf(nb::dlpack::dtype given, const std::string &what) {
  for (const auto &[type, code] : kCodes)
    if (static_cast<Code>(given.code) == code && given.bits == 8 * byteWidth(type) &&
        given.lanes == 1)
      return type;
  throw InputError(what + " must hold bools, integers, or real floats of 16, 32 or 64 bits");
}

nb::ndarray<nb::ro> borrowElements(nb::handle tensor, const std::string &what) {
  try {
    if (nb::ndarray<nb::ro> elements; nb::try_cast(converter("dlpack_capsule")(tensor), elements))
      return elements;
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    throw InputError(what + " cannot be read: " + nb::str(error.value()).c_str());
  }
  throw InputError(what + " has a __dlpack__ that gives no tensor");
}

bool isRowMajor(const nb::ndarray<nb::ro> &tensor) {
  std::int64_t stride = 1;
  for (std::size_t axis = tensor.ndim(); axis-- > 0; stride *= tensor.shape_ptr()[axis])
    if (tensor.shape(axis) > 1 && tensor.stride(axis) != stride)
      return false;
  return reinterpret_cast<std::uintptr_t>(tensor.data()) % tensor.itemsize() == 0;
}

/// Copies the part of `tensor` that starts at `from` and spans the axes from `axis` on. Returns the
/// end of the copy.
std::byte *pack(const nb::ndarray<nb::ro> &tensor, std::size_t axis, const std::byte *from,
                std::byte *to) {
  const auto width = static_cast<std::int64_t>(tensor.itemsize());
  if (axis == tensor.ndim())
    return std::copy_n(from, width, to);
  for (std::int64_t index = 0; index < tensor.shape_ptr()[axis]; ++index)
    to = pack(tensor, axis + 1, from + (index * tensor.stride(axis) * width), to);
  return to;
}

} // namespace

TensorArgument::TensorArgument(nb::handle tensor, const std::string &what)
    : source(borrowElements(tensor, what)) {
  const DType type = typeOf(source.dtype(), what);
  const Shape shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  const std::span bytes(static_cast<const std::byte *>(source.data()), source.nbytes());
  // This refuses a size that has overflowed, as strides of 0 allow.
  elements = {type, shape, bytes};
  if (bytes.empty())
    return;
  if (bytes.data() == nullptr)
    throw InputError(what + " has a shape, but no elements in memory");
  if (!isRowMajor(source)) {
    packed.resize(bytes.size());
    pack(source, 0, bytes.data(), packed.data());
    elements.bytes = packed;
  }
}

Array toArray(const TensorView &tensor) {
  const ExitDelay delay;
  const bool isWidened = tensor.type == DType::BFloat16;
  const nb::object array = nb::module_::import_("numpy").attr("zeros")(
      toTuple(tensor.shape), toNumPy(isWidened ? DType::Float32 : tensor.type));
  auto *to = static_cast<std::byte *>(nb::cast<nb::ndarray<>>(array).data());
  if (!isWidened)
    std::ranges::copy(tensor.bytes, to);
  else // A bfloat16 is the upper half of a float32.
    for (std::size_t at = 0; at < tensor.bytes.size(); at += 2)
      std::memcpy(to + (2 * at) + 2, &tensor.bytes[at], 2);
  return nb::borrow<Array>(array);
}

ShapeTuple toTuple(const Shape &shape) { return ShapeTuple(nb::tuple(nb::cast(shape))); }

NumPyType toNumPy(DType type) {
  return nb::borrow<NumPyType>(nb::module_::import_("numpy").attr("dtype")(toString(type)));
}

DType toDType(nb::handle type) {
  const auto name = nb::cast<std::string>(converter("type_name")(type));
  for (const auto &[candidate, code] : kCodes)
    if (toString(candidate) == name)
      return candidate;
  throw InputError("dtype: dtc has no element type '" + name + "'");
}

} // namespace dtc::python
