#include "dialects/dist/Dist.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::dist;

#include "dialects/dist/DistDialect.cc.inc"
#include "dialects/dist/DistEnums.cc.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/dist/DistAttrs.cc.inc"

#define GET_OP_CLASSES
#include "dialects/dist/DistOps.cc.inc"

namespace dtc::dist {

void DistDialect::initialize() {
  addAttributes<AxisPlacementAttr, PlacementAttr>();
  addOperations<AllReduceOp, AsPartialOp, SparseAllReduceOp>();
}

LogicalResult DistDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  const StringAttr name = attribute.getName();
  if (!isa<ModuleOp>(op) || (name != kMeshAttr && name != kLocalAttr))
    return op->emitError() << "unknown attribute " << name;
  if (name == kLocalAttr)
    return success();
  const auto isSize = [](NamedAttribute axis) {
    auto size = dyn_cast<IntegerAttr>(axis.getValue());
    return size && size.getType().isSignlessInteger(64) && size.getInt() >= 1;
  };
  auto mesh = dyn_cast<DictionaryAttr>(attribute.getValue());
  if (!mesh || !llvm::all_of(mesh, isSize))
    return op->emitError() << name << " must give each axis a positive size";
  return success();
}

static IntegerAttr findAxis(ModuleOp module, StringRef axis) {
  auto mesh = module->getAttrOfType<DictionaryAttr>(kMeshAttr);
  return mesh ? mesh.getAs<IntegerAttr>(axis) : IntegerAttr();
}

int64_t axisSize(ModuleOp module, StringRef axis) {
  const IntegerAttr size = findAxis(module, axis);
  return size ? size.getInt() : 1;
}

//===------------------------------------------------------------------------------------------===//
// Placements
//===------------------------------------------------------------------------------------------===//

/// `data varying`, `tensor split(1)` or `tensor split(1, 3)`.
static AxisPlacementAttr parseAxisPlacement(AsmParser &parser) {
  StringRef axis;
  StringRef keyword;
  if (parser.parseKeyword(&axis) || parser.parseKeyword(&keyword))
    return {};
  const std::optional<Kind> kind = symbolizeKind(keyword);
  if (!kind) {
    parser.emitError(parser.getCurrentLocation(), "expected replicated, split, partial or varying");
    return {};
  }
  int64_t dimension = 0;
  int64_t groups = 1;
  if (kind == Kind::Split &&
      (parser.parseLParen() || parser.parseInteger(dimension) ||
       (succeeded(parser.parseOptionalComma()) && parser.parseInteger(groups)) ||
       parser.parseRParen()))
    return {};
  return AxisPlacementAttr::get(parser.getContext(), parser.getBuilder().getStringAttr(axis), *kind,
                                dimension, groups);
}

static void printAxisPlacement(AsmPrinter &printer, AxisPlacementAttr placement) {
  printer << placement.getAxis().getValue() << ' ' << stringifyKind(placement.getKind());
  if (placement.getKind() != Kind::Split)
    return;
  printer << '(' << placement.getDimension();
  if (placement.getGroups() != 1)
    printer << ", " << placement.getGroups();
  printer << ')';
}

Attribute AxisPlacementAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  const AxisPlacementAttr placement = parseAxisPlacement(parser);
  return placement && succeeded(parser.parseGreater()) ? placement : AxisPlacementAttr();
}

void AxisPlacementAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printAxisPlacement(printer, *this);
  printer << '>';
}

Attribute PlacementAttr::parse(AsmParser &parser, Type) {
  SmallVector<AxisPlacementAttr> axes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return success(axes.emplace_back(parseAxisPlacement(parser)) != nullptr);
      }))
    return {};
  return get(parser.getContext(), axes);
}

void PlacementAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getAxes(), printer,
                        [&](AxisPlacementAttr axis) { printAxisPlacement(printer, axis); });
  printer << '>';
}

LogicalResult PlacementAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                            function_ref<InFlightDiagnostic()> emitError) const {
  llvm::SmallDenseSet<StringAttr> seen;
  for (const AxisPlacementAttr axis : getAxes()) {
    if (!seen.insert(axis.getAxis()).second)
      return emitError() << "mesh axis " << axis.getAxis() << " is placed twice";
    if (axis.getKind() != Kind::Split)
      continue;
    const int64_t dimension = axis.getDimension();
    if (dimension < 0 || dimension >= std::ssize(shape) || ShapedType::isDynamic(shape[dimension]))
      return emitError() << "dimension " << dimension
                         << " is not a fixed one, so it cannot be split";
    if (axis.getGroups() < 1 || shape[dimension] % axis.getGroups() != 0)
      return emitError() << axis.getGroups() << " groups do not divide " << shape[dimension];
  }
  return success();
}

static ArrayRef<AxisPlacementAttr> placementOf(Type tensor) {
  auto placement = dyn_cast_or_null<PlacementAttr>(cast<RankedTensorType>(tensor).getEncoding());
  return placement ? placement.getAxes() : ArrayRef<AxisPlacementAttr>();
}

Kind kindOn(Type tensor, StringRef axis) {
  for (const AxisPlacementAttr placement : placementOf(tensor))
    if (placement.getAxis() == axis)
      return placement.getKind();
  return Kind::Replicated;
}

RankedTensorType placedOn(Type tensor, StringRef axis, Kind kind) {
  MLIRContext *context = tensor.getContext();
  SmallVector<AxisPlacementAttr> axes(placementOf(tensor));
  llvm::erase_if(axes, [&](AxisPlacementAttr other) { return other.getAxis() == axis; });
  if (kind != Kind::Replicated)
    axes.push_back(AxisPlacementAttr::get(context, StringAttr::get(context, axis), kind, 0, 1));
  // Sorted, so that equal placements are equal types.
  llvm::sort(axes, [](AxisPlacementAttr lhs, AxisPlacementAttr rhs) {
    return lhs.getAxis().getValue() < rhs.getAxis().getValue();
  });
  return cast<RankedTensorType>(tensor).cloneWithEncoding(
      axes.empty() ? Attribute() : PlacementAttr::get(context, axes));
}

//===------------------------------------------------------------------------------------------===//
// Ops
//===------------------------------------------------------------------------------------------===//

/// Checks that each result is its operand, with the placement along `axis` changed.
static LogicalResult verifyTransition(Operation *op, StringRef axis, ArrayRef<Kind> from, Kind to) {
  auto module = op->getParentOfType<ModuleOp>();
  if (!findAxis(module, axis))
    return op->emitOpError() << "names axis '" << axis << "', which the mesh lacks";
  const bool placed = !module->hasAttr(kLocalAttr);
  for (auto [input, result] : llvm::zip(op->getOperandTypes(), op->getResultTypes())) {
    if (placed && !llvm::is_contained(from, kindOn(input, axis)))
      return op->emitOpError() << "needs an operand that is " << stringifyKind(from.front())
                               << " on '" << axis << "', not " << input;
    if (const Type expected = placed ? placedOn(input, axis, to) : input; result != expected)
      return op->emitOpError() << "must give " << expected << ", not " << result;
  }
  return success();
}

LogicalResult AsPartialOp::verify() {
  return verifyTransition(*this, getAxis(), {Kind::Varying, Kind::Replicated}, Kind::Partial);
}

LogicalResult SparseAllReduceOp::verify() {
  if (kindOn(getNonzeros().getType(), getAxis()) != Kind::Replicated)
    return emitOpError("needs a count that is the same on all ranks");
  return verifyTransition(*this, getAxis(), Kind::Partial, Kind::Replicated);
}

LogicalResult AllReduceOp::verify() {
  if (getNumOperands() != getNumResults())
    return emitOpError("needs one result for each operand");
  if (!llvm::all_equal(
          llvm::map_range(getInputs(), [](Value input) { return getElementTypeOrSelf(input); })))
    return emitOpError("needs operands of one element type");
  return verifyTransition(*this, getAxis(), Kind::Partial, Kind::Replicated);
}

} // namespace dtc::dist
