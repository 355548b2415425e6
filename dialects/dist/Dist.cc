// The mesh, and placements on it.

#include "dialects/dist/Dist.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::dist;

#include "dialects/dist/DistDialect.cc.inc"
#include "dialects/dist/DistEnums.cc.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/dist/DistAttrs.cc.inc"

namespace dtc::dist {

void DistDialect::initialize() {
  addAttributes<PlacementAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/dist/DistOps.cc.inc"
      >();
}

LogicalResult DistDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  const StringAttr name = attribute.getName();
  auto module = dyn_cast<ModuleOp>(op);
  if (!module || (name != kMeshAttr && name != kPlacedAttr))
    return op->emitError() << "unknown attribute " << name;
  if (name == kPlacedAttr) {
    if (!findAxis(module, placedAxis(module)))
      return op->emitError() << name << " must name an axis of the mesh";
    return success();
  }
  const auto isSize = [](NamedAttribute axis) {
    auto size = dyn_cast<IntegerAttr>(axis.getValue());
    return size && size.getType().isSignlessInteger(64) && size.getInt() >= 1;
  };
  auto mesh = dyn_cast<DictionaryAttr>(attribute.getValue());
  if (!mesh || !llvm::all_of(mesh, isSize))
    return op->emitError() << name << " must give each axis a positive size";
  return success();
}

IntegerAttr findAxis(ModuleOp module, StringRef axis) {
  for (; module; module = module->getParentOfType<ModuleOp>())
    if (auto mesh = module->getAttrOfType<DictionaryAttr>(kMeshAttr))
      if (auto size = mesh.getAs<IntegerAttr>(axis))
        return size;
  return {};
}

int64_t axisSize(ModuleOp module, StringRef axis) {
  const IntegerAttr size = findAxis(module, axis);
  return size ? size.getInt() : 1;
}

void addAxis(ModuleOp module, StringRef axis, int64_t size) {
  NamedAttrList mesh(module->getAttrOfType<DictionaryAttr>(kMeshAttr));
  mesh.set(axis, Builder(module).getI64IntegerAttr(size));
  module->setAttr(kMeshAttr, mesh.getDictionary(module.getContext()));
}

void beginPlacing(ModuleOp module, StringRef axis, int64_t size) {
  addAxis(module, axis, size);
  module->setAttr(kPlacedAttr, StringAttr::get(module.getContext(), axis));
}

StringRef placedAxis(ModuleOp module) {
  auto axis = module->getAttrOfType<StringAttr>(kPlacedAttr);
  return axis ? axis.getValue() : "";
}

SmallVector<ModuleOp> stagesOf(ModuleOp root) {
  SmallVector<ModuleOp> stages(root.getOps<ModuleOp>());
  return stages.empty() ? SmallVector{root} : stages;
}

//===------------------------------------------------------------------------------------------===//
// Placements
//===------------------------------------------------------------------------------------------===//

/// `<data varying>`, `<tensor split(1)>` or `<tensor split(1, 3)>`.
Attribute PlacementAttr::parse(AsmParser &parser, Type) {
  StringRef axis;
  StringRef keyword;
  if (parser.parseLess() || parser.parseKeyword(&axis) || parser.parseKeyword(&keyword))
    return {};
  const std::optional<Kind> kind = symbolizeKind(keyword);
  if (!kind) {
    parser.emitError(parser.getCurrentLocation(), "expected replicated, split, partial or varying");
    return {};
  }
  train::Split split;
  if (kind == Kind::Split &&
      (parser.parseLParen() || parser.parseInteger(split.dimension) ||
       (succeeded(parser.parseOptionalComma()) && parser.parseInteger(split.groups)) ||
       parser.parseRParen()))
    return {};
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), parser.getBuilder().getStringAttr(axis), *kind, split.dimension,
             split.groups);
}

void PlacementAttr::print(AsmPrinter &printer) const {
  printer << '<' << getAxis().getValue() << ' ' << stringifyKind(getKind());
  if (getKind() == Kind::Split) {
    printer << '(' << getDimension();
    if (getGroups() != 1)
      printer << ", " << getGroups();
    printer << ')';
  }
  printer << '>';
}

LogicalResult PlacementAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                            function_ref<InFlightDiagnostic()> emitError) const {
  return getKind() == Kind::Split ? verifySplit(shape, {getDimension(), getGroups()}, emitError)
                                  : success();
}

LogicalResult verifySplit(ArrayRef<int64_t> shape, train::Split split,
                          function_ref<InFlightDiagnostic()> emitError) {
  const auto [dimension, groups] = split;
  if (dimension < 0 || dimension >= std::ssize(shape) || ShapedType::isDynamic(shape[dimension]))
    return emitError() << "dimension " << dimension << " is not a fixed one, so it cannot be split";
  if (groups < 1 || shape[dimension] % groups != 0)
    return emitError() << groups << " groups do not divide " << shape[dimension];
  return success();
}

static PlacementAttr placementOf(Type tensor) {
  return dyn_cast_or_null<PlacementAttr>(cast<RankedTensorType>(tensor).getEncoding());
}

Kind kindOn(Type tensor, StringRef axis) {
  const PlacementAttr placement = placementOf(tensor);
  return placement && placement.getAxis() == axis ? placement.getKind() : Kind::Replicated;
}

std::optional<train::Split> splitOf(Type tensor) {
  const PlacementAttr placement = placementOf(tensor);
  if (!placement || placement.getKind() != Kind::Split)
    return std::nullopt;
  return train::Split{placement.getDimension(), placement.getGroups()};
}

static RankedTensorType placedOn(Type tensor, StringRef axis, Kind kind, train::Split split) {
  MLIRContext *context = tensor.getContext();
  return cast<RankedTensorType>(tensor).cloneWithEncoding(
      kind == Kind::Replicated ? Attribute()
                               : PlacementAttr::get(context, StringAttr::get(context, axis), kind,
                                                    split.dimension, split.groups));
}

RankedTensorType placedOn(Type tensor, StringRef axis, Kind kind) {
  return placedOn(tensor, axis, kind, {});
}

RankedTensorType placedOn(Type tensor, StringRef axis, train::Split split) {
  return placedOn(tensor, axis, Kind::Split, split);
}

} // namespace dtc::dist
