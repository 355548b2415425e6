// Lets gradients, decompositions and passes write formulas as formulas.
#pragma once

#include "dialects/train/Types.h"

#include "mlir/IR/Builders.h"

#include <cstdint>

namespace dtc::train {

class Term;
enum class Reduction : uint32_t;

/// Builds train ops at one place, with one location. `term(value)` starts a formula.
class TermBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Term operator()(mlir::Value value);
  template <typename Op, typename... Arguments>
  Term make(Arguments &&...arguments);

  Term scalar(double value, mlir::Type element);
  Term filled(double value, mlir::RankedTensorType type);
  /// A vector of i64.
  Term integers(llvm::ArrayRef<int64_t> values);
  Term iota(llvm::ArrayRef<int64_t> shape, int64_t axis);
  /// The number of rows, as f32.
  Term rows();
};

/// A tensor value that knows where to build the ops that use it. In binary operations a number or
/// a scalar is broadcast to the other operand's shape. A line is a run along the last axis.
class Term {
public:
  Term() = default;
  Term(TermBuilder &builder, mlir::Value value) : termBuilder(&builder), value(value) {}

  operator mlir::Value() const { return value; } // NOLINT(google-explicit-constructor)
  explicit operator bool() const { return static_cast<bool>(value); }

  TermBuilder &builder() const { return *termBuilder; }
  /// Another value, to be used at the same place.
  Term with(mlir::Value other) const { return {*termBuilder, other}; }
  mlir::RankedTensorType type() const { return typeOf(value); }
  mlir::Type element() const { return type().getElementType(); }
  llvm::ArrayRef<int64_t> shape() const { return shapeOf(value); }
  int64_t rank() const { return rankOf(value); }

  template <typename Op>
  Term apply() const {
    return termBuilder->make<Op>(value);
  }
  Term filledWith(double number) const { return termBuilder->filled(number, type()); }
  Term cast(mlir::Type element) const;

  Term reshape(llvm::ArrayRef<int64_t> shape) const;
  Term transpose(llvm::ArrayRef<int64_t> permutation) const;
  Term slice(int64_t axis, int64_t begin, int64_t end) const;
  /// Element `index` of a vector, as a scalar.
  Term at(int64_t index) const;
  Term broadcast(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> axes) const;
  /// Repeats one number per line along the lines of `whole`.
  Term alongLines(Term whole) const;
  /// Repeats one line for each line of `whole`.
  Term acrossLines(Term whole) const;

  Term reduce(Reduction kind, llvm::ArrayRef<int64_t> axes) const;
  Term sum(llvm::ArrayRef<int64_t> axes) const;
  Term sumAll() const;
  Term sumWithinLines() const;
  Term sumAcrossLines() const;
  Term meanWithinLines() const;
  Term maxWithinLines() const;

private:
  TermBuilder *termBuilder = nullptr;
  mlir::Value value;
};

using Terms = llvm::SmallVector<Term, 3>;

inline Term TermBuilder::operator()(mlir::Value value) { return {*this, value}; }

template <typename Op, typename... Arguments>
Term TermBuilder::make(Arguments &&...arguments) {
  return {*this, createOrFold<Op>(std::forward<Arguments>(arguments)...)};
}

/// A term or a number.
struct Operand {
  Operand(Term term) : term(term) {}         // NOLINT(google-explicit-constructor)
  Operand(double number) : number(number) {} // NOLINT(google-explicit-constructor)
  Term term;
  double number = 0;
};

Term operator+(Operand lhs, Operand rhs);
Term operator-(Operand lhs, Operand rhs);
Term operator*(Operand lhs, Operand rhs);
Term operator/(Operand lhs, Operand rhs);
Term operator-(Term input);
Term operator<(Operand lhs, Operand rhs);
Term operator>(Operand lhs, Operand rhs);
Term operator<=(Operand lhs, Operand rhs);
Term operator>=(Operand lhs, Operand rhs);
Term operator&(Term lhs, Term rhs);
Term equal(Operand lhs, Operand rhs);
Term notEqual(Operand lhs, Operand rhs);
Term maximum(Operand lhs, Operand rhs);
Term minimum(Operand lhs, Operand rhs);
Term select(Term condition, Operand onTrue, Operand onFalse);
Term deriveKey(Operand key, Operand number);

Term exp(Term input);
Term log(Term input);
Term sqrt(Term input);
/// -1, 0 or 1.
Term sign(Term input);
Term concat(llvm::ArrayRef<Term> pieces, int64_t axis);

} // namespace dtc::train
