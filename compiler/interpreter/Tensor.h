// The interpreter's values.
#pragma once

#include "dialects/train/Types.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <concepts>
#include <cstddef>
#include <vector>

namespace dtc::interpreter {

using train::Shape;
using Index = llvm::ArrayRef<int64_t>;

/// A float of any width is held in `real`, and an i64 or i1 in `integer`.
struct Element {
  double real = 0;
  int64_t integer = 0;

  Element() = default;
  Element(double real) : real(real) {}
  Element(std::integral auto integer) : integer(static_cast<int64_t>(integer)) {}
};

/// Visits every index of a shape in row-major order.
void forEachIndex(llvm::ArrayRef<int64_t> shape, llvm::function_ref<void(Index)> visit);

/// The place of an index in row-major order. The first size is not used, so it may be `?`.
int64_t flatten(Index index, llvm::ArrayRef<int64_t> shape);

/// The shape with `rows` for its `?`.
Shape withRows(llvm::ArrayRef<int64_t> shape, int64_t rows);

/// The nearest number of a float type. A 16-bit type is reached through fp32, as in a kernel.
double roundTo(mlir::Type type, double value);

/// To and from the bytes that the runtime keeps in memory.
void encode(mlir::Type type, Element element, std::byte *bytes);
Element decode(mlir::Type type, const std::byte *bytes);

/// Fills all memory that nothing has written. It reads as NaN in every float type.
inline constexpr std::byte kPoison{0xff};

/// Row-major elements, in a shape with no open size.
struct Tensor {
  mlir::Type type;
  Shape shape;
  std::vector<Element> elements;

  /// All zeros.
  Tensor(mlir::Type type, llvm::ArrayRef<int64_t> shape);
  explicit Tensor(mlir::DenseElementsAttr attribute);
  static Tensor poison(mlir::Type type, llvm::ArrayRef<int64_t> shape);
  static Tensor fromBytes(mlir::Type type, llvm::ArrayRef<int64_t> shape, const std::byte *bytes);
  std::vector<std::byte> bytes() const;

  Element &operator[](Index index) { return elements[flatten(index, shape)]; }
  const Element &operator[](Index index) const { return elements[flatten(index, shape)]; }
  const Element &scalar() const { return elements.front(); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(type); }

  /// With all the digits of an fp32 number.
  std::string describe(Element element) const;

  /// `count` entries of the first axis, from `first`.
  Tensor rows(int64_t first, int64_t count) const;
};

/// As nested lists, with six digits of each float.
llvm::raw_ostream &operator<<(llvm::raw_ostream &stream, const Tensor &tensor);

} // namespace dtc::interpreter
