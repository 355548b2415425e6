#include "dialects/train/Term.h"

#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

Term TermBuilder::scalar(double value, Type element) {
  const Attribute number = isa<FloatType>(element)
                               ? Attribute(getFloatAttr(element, value))
                               : getIntegerAttr(element, static_cast<int64_t>(value));
  return make<ConstantOp>(DenseElementsAttr::get(RankedTensorType::get({}, element), number));
}

Term TermBuilder::filled(double value, RankedTensorType type) {
  return scalar(value, type.getElementType()).broadcast(type.getShape(), {});
}

Term TermBuilder::integers(ArrayRef<int64_t> values) {
  return make<ConstantOp>(getI64TensorAttr(values));
}

Term TermBuilder::iota(ArrayRef<int64_t> shape, int64_t axis) {
  return make<IotaOp>(RankedTensorType::get(shape, getI64Type()), axis);
}

Term TermBuilder::rows() { return make<RowsOp>(RankedTensorType::get({}, getF32Type())); }

Term Term::cast(Type element) const { return builder().make<CastOp>(type().clone(element), value); }

Term Term::reshape(ArrayRef<int64_t> shape) const {
  return builder().make<ReshapeOp>(type().clone(shape), value);
}

Term Term::transpose(ArrayRef<int64_t> permutation) const {
  return builder().make<TransposeOp>(value, permutation);
}

Term Term::slice(int64_t axis, int64_t begin, int64_t end) const {
  return builder().make<SliceOp>(value, axis, begin, end);
}

Term Term::at(int64_t index) const { return slice(0, index, index + 1).reshape({}); }

Term Term::broadcast(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) const {
  return builder().make<BroadcastOp>(type().clone(shape), value, axes);
}

Term Term::alongLines(Term whole) const { return broadcast(whole.shape(), axisRange(0, rank())); }
Term Term::acrossLines(Term whole) const { return broadcast(whole.shape(), whole.rank() - 1); }

Term Term::reduce(Reduction kind, ArrayRef<int64_t> axes) const {
  return axes.empty() ? *this : builder().make<ReduceOp>(kind, value, axes);
}

Term Term::sum(ArrayRef<int64_t> axes) const { return reduce(Reduction::Sum, axes); }
Term Term::sumAll() const { return sum(axisRange(0, rank())); }
Term Term::sumWithinLines() const { return sum(rank() - 1); }
Term Term::sumAcrossLines() const { return sum(axisRange(0, rank() - 1)); }
Term Term::maxWithinLines() const { return reduce(Reduction::Max, rank() - 1); }
Term Term::meanWithinLines() const {
  return sumWithinLines() / static_cast<double>(shape().back());
}

/// The operand as a term with `shape`. A number takes its element type from `partner`.
static Term spread(Operand operand, Term partner, ArrayRef<int64_t> shape) {
  const Term term =
      operand.term ? operand.term : partner.builder().scalar(operand.number, partner.element());
  return term.rank() == 0 ? term.broadcast(shape, {}) : term;
}

template <typename Op, typename... Attributes>
static Term binary(Operand lhs, Operand rhs, Attributes... attributes) {
  const Term widest = !rhs.term || (lhs.term && lhs.term.rank() > 0) ? lhs.term : rhs.term;
  const Value left = spread(lhs, widest, widest.shape());
  const Value right = spread(rhs, widest, widest.shape());
  return widest.builder().make<Op>(attributes..., left, right);
}

Term operator+(Operand lhs, Operand rhs) { return binary<AddOp>(lhs, rhs); }
Term operator-(Operand lhs, Operand rhs) { return binary<SubOp>(lhs, rhs); }
Term operator*(Operand lhs, Operand rhs) { return binary<MulOp>(lhs, rhs); }
Term operator/(Operand lhs, Operand rhs) { return binary<DivOp>(lhs, rhs); }
Term operator-(Term input) { return input.apply<NegOp>(); }
Term operator&(Term lhs, Term rhs) { return binary<AndOp>(lhs, rhs); }
Term maximum(Operand lhs, Operand rhs) { return binary<MaxOp>(lhs, rhs); }
Term minimum(Operand lhs, Operand rhs) { return binary<MinOp>(lhs, rhs); }
Term deriveKey(Operand key, Operand number) { return binary<DeriveKeyOp>(key, number); }

static Term compare(Predicate predicate, Operand lhs, Operand rhs) {
  return binary<CompareOp>(lhs, rhs, predicate);
}

Term operator<(Operand lhs, Operand rhs) { return compare(Predicate::Less, lhs, rhs); }
Term operator>(Operand lhs, Operand rhs) { return compare(Predicate::Greater, lhs, rhs); }
Term operator<=(Operand lhs, Operand rhs) { return compare(Predicate::LessOrEqual, lhs, rhs); }
Term operator>=(Operand lhs, Operand rhs) { return compare(Predicate::GreaterOrEqual, lhs, rhs); }
Term equal(Operand lhs, Operand rhs) { return compare(Predicate::Equal, lhs, rhs); }
Term notEqual(Operand lhs, Operand rhs) { return compare(Predicate::NotEqual, lhs, rhs); }

Term select(Term condition, Operand onTrue, Operand onFalse) {
  const Term typed = onTrue.term ? onTrue.term : onFalse.term;
  assert(typed && "one alternative must give the element type");
  const Value first = spread(onTrue, typed, condition.shape());
  const Value second = spread(onFalse, typed, condition.shape());
  return condition.builder().make<SelectOp>(Value(condition), first, second);
}

Term exp(Term input) { return input.apply<ExpOp>(); }
Term log(Term input) { return input.apply<LogOp>(); }
Term sqrt(Term input) { return input.apply<SqrtOp>(); }
Term sign(Term input) {
  return (input > 0).cast(input.element()) - (input < 0).cast(input.element());
}

Term concat(ArrayRef<Term> pieces, int64_t axis) {
  if (pieces.size() == 1)
    return pieces.front();
  return pieces.front().builder().make<ConcatOp>(llvm::to_vector_of<Value>(pieces), axis);
}

} // namespace dtc::train
