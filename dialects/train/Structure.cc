// Declarations, and the ops that give a step its structure.

#include "dialects/train/Train.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace dtc::train {

bool isWeight(Role role) {
  return role == Role::Parameter || role == Role::Frozen || role == Role::Statistic;
}

static LogicalResult verifyInitialValue(StateOp state) {
  const auto type = cast<RankedTensorType>(state.getType());
  const Attribute initial = state.getInitial();
  if (auto elements = dyn_cast<DenseElementsAttr>(initial)) {
    if (!equalUpToPlacement(type.clone(state.getWholeShape()), elements.getType()))
      return state.emitOpError() << "has type " << type << ", but starts as " << elements.getType();
    return success();
  }
  if (isa<LoadedAttr>(initial))
    return success();
  if (type.getElementType().isInteger()) {
    if (!isa<IntegerAttr, CoordinateAttr>(initial))
      return state.emitOpError() << "holds integers, but starts as " << initial;
    return success();
  }
  if (state.isShadow()) {
    if (initial != state.getLikeAttr())
      return state.emitOpError() << "starts as " << initial << ", so it must be like that";
    return success();
  }
  if (!isa<FloatAttr, NormalAttr, UniformAttr>(initial))
    return state.emitOpError() << "must start as a number such as 0.0, dense elements, "
                               << "#train.normal, #train.uniform or #train.loaded, not " << initial;
  auto normal = dyn_cast<NormalAttr>(initial);
  if (const auto row = normal ? normal.getZeroRow() : std::nullopt)
    if (type.getRank() == 0 || *row < 0 || *row >= state.getWholeShape().front())
      return state.emitOpError() << "has no row " << *row;
  return success();
}

static LogicalResult verifySplit(StateOp state) {
  const ArrayRef<int64_t> shape = cast<ShapedType>(state.getType()).getShape();
  const auto hasDimension = [&](int64_t index) { return index >= 0 && index < std::ssize(shape); };
  if (const ArrayAttr cuts = state.getCutsAttr())
    for (const CutAttr cut : cuts.getAsRange<CutAttr>())
      if (!hasDimension(cut.getDimension()) || cut.getGroups() < 1 || cut.getSize() < 1 ||
          cut.getSize() % cut.getGroups() != 0)
        return state.emitOpError() << "cannot come from " << cut;

  const std::optional<int64_t> dimension = state.getSplit();
  if (!dimension)
    return state.getGroups() ? state.emitOpError("has groups but is not split") : success();
  if (state.getUnsplit())
    return state.emitOpError("cannot be both split and unsplit");
  if (!hasDimension(*dimension))
    return state.emitOpError() << "has no dimension " << *dimension << " to split";
  if (const int64_t groups = state.getGroups().value_or(1);
      groups < 1 || shape[*dimension] % groups != 0)
    return state.emitOpError() << "cannot split " << shape[*dimension] << " elements in " << groups
                               << " equal groups";
  return success();
}

Shape StateOp::getWholeShape() {
  Shape shape(cast<ShapedType>(getType()).getShape());
  if (const ArrayAttr cuts = getCutsAttr())
    for (const CutAttr cut : llvm::reverse(cuts.getAsRange<CutAttr>()))
      shape[cut.getDimension()] = cut.getSize();
  return shape;
}

LogicalResult StateOp::verify() {
  const auto type = cast<RankedTensorType>(getType());
  if (!type.hasStaticShape())
    return emitOpError("cannot depend on the number of rows");
  if (getRole() == Role::Statistic && !type.getElementType().isF32())
    return emitOpError("is a statistic, so it must hold f32");
  if (isWeight(getRole()) && !isa<FloatType>(type.getElementType()))
    return emitOpError("is a parameter, so it must hold floats");
  return success(succeeded(verifySplit(*this)) && succeeded(verifyInitialValue(*this)));
}

LogicalResult StateOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!getLikeAttr())
    return success();
  auto parameter = symbols.lookupNearestSymbolFrom<StateOp>(*this, getLikeAttr());
  if (!parameter)
    return emitOpError() << "is like " << getLikeAttr() << ", which is not a state";
  // Nothing orders this check after the parameter's own.
  if (failed(verifySplit(parameter)))
    return failure();
  if (parameter.getWholeShape() != getWholeShape())
    return emitOpError() << "must have the shape of " << getLikeAttr();
  if (isShadow() && (!isWeight(parameter.getRole()) || parameter.isShadow()))
    return emitOpError() << "starts as " << getLikeAttr() << ", which is not a parameter";
  return success();
}

LogicalResult InputOp::verify() {
  if (!hasRows(cast<ShapedType>(getType()).getShape()))
    return emitOpError("must have '?', its rows, as the first size");
  return success();
}

LogicalResult ReadOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *declaration = symbols.lookupNearestSymbolFrom(*this, getSourceAttr());
  if (!isa_and_nonnull<StateOp, InputOp>(declaration))
    return emitOpError() << "reads " << getSourceAttr() << ", which is not a state or an input";
  auto state = dyn_cast<StateOp>(declaration);
  const Type declared = state ? state.getType() : cast<InputOp>(declaration).getType();
  if (declared == getType())
    return success();
  auto error = emitOpError() << "reads " << getSourceAttr() << " as " << getType();
  error.attachNote(declaration->getLoc()) << "declared here as " << declared;
  return error;
}

void ReadOp::getAsmResultNames(OpAsmSetValueNameFn setName) { setName(*this, getSource()); }

LogicalResult CommitOp::verify() {
  if (getStates().size() != getValues().size())
    return emitOpError("needs one value for each state");
  llvm::SmallDenseSet<Attribute> seen;
  for (const Attribute state : getStates())
    if (!seen.insert(state).second)
      return emitOpError() << "writes " << state << " twice";
  if (!isa_and_nonnull<func::ReturnOp>((*this)->getNextNode()))
    return emitOpError("must come just before the return");
  return success();
}

LogicalResult CommitOp::verifySymbolUses(SymbolTableCollection &symbols) {
  for (auto [name, value] : llvm::zip(getStates().getAsRange<FlatSymbolRefAttr>(), getValues())) {
    auto state = symbols.lookupNearestSymbolFrom<StateOp>(*this, name);
    if (!state)
      return emitOpError() << "writes " << name << ", which is not a state";
    // Placements count here: an unreduced gradient must never reach a replicated parameter.
    auto type = cast<RankedTensorType>(state.getType());
    if (value.getType() != type && value.getType() != type.dropEncoding())
      return emitOpError() << "writes " << value.getType() << " to " << name << ", which is "
                           << state.getType();
  }
  return success();
}

LogicalResult verifyTies(Operation *op, std::optional<ArrayRef<int64_t>> tied) {
  if (!tied)
    return success();
  if (tied->size() != op->getNumResults())
    return op->emitOpError("needs one 'tied' entry for each result");
  llvm::SmallDenseSet<int64_t> seen;
  for (auto [result, operand] : llvm::zip(op->getResults(), *tied)) {
    if (operand == -1)
      continue;
    if (operand < 0 || operand >= op->getNumOperands() || !seen.insert(operand).second ||
        op->getOperand(operand).getType() != result.getType())
      return op->emitOpError() << "must tie result " << result.getResultNumber()
                               << " to an operand of its own with the same type";
  }
  return success();
}

LogicalResult RunOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto fragment = symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, getFragmentAttr());
  if (!fragment || fragment.isExternal())
    return emitOpError() << "runs " << getFragmentAttr() << ", which is not a function";
  if (fragment.getFunctionType() !=
      FunctionType::get(getContext(), getOperandTypes(), getResultTypes()))
    return emitOpError() << "does not match the type of " << getFragmentAttr() << ", "
                         << fragment.getFunctionType();
  if (getSlot() < 0)
    return emitOpError("needs a slot of at least 0");
  return verifyTies(*this, getTied());
}

LogicalResult TotalOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                        Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (hasRows(shapeOf(adaptor.getInput())))
    return emitOptionalError(location, "a sum over micro-batches cannot have rows");
  return inferSameType(location, adaptor.getOperands(), types);
}

LogicalResult AccumulateOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferSameType(location, adaptor.getOperands(), types);
}

LogicalResult ReplicaSumOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (hasRows(shapeOf(adaptor.getInput())))
    return emitOptionalError(location, "a sum over replicas cannot have rows");
  types.push_back(adaptor.getInput().getType());
  return success();
}

LogicalResult ScaleGradientOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                                Adaptor adaptor, SmallVectorImpl<Type> &types) {
  types.push_back(adaptor.getInput().getType());
  return success();
}

Terms ScaleGradientOp::decompose(TermBuilder &term) { return {term(getInput())}; }

Terms ScaleGradientOp::differentiate(Term gradient) {
  return {gradient * gradient.with(getScale()).cast(gradient.element())};
}

} // namespace dtc::train
