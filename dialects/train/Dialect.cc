#include "dialects/train/Train.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::train {

static FailureOr<FloatAttr> parseReal(AsmParser &parser) {
  const SMLoc location = parser.getCurrentLocation();
  double value = 0;
  if (parser.parseFloat(value))
    return failure();
  if (!std::isfinite(value))
    return parser.emitError(location, "expected a finite number");
  return parser.getBuilder().getF64FloatAttr(value);
}

} // namespace dtc::train

#include "dialects/train/TrainDialect.cc.inc"
#include "dialects/train/TrainEnums.cc.inc"
#include "dialects/train/TrainInterfaces.cc.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/train/TrainAttrs.cc.inc"

void TrainDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/train/TrainAttrs.cc.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/train/TrainOps.cc.inc"
      >();
}

LogicalResult TrainDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  const StringAttr name = attribute.getName();
  if (name == kScopeAttr || name == kNameAttr) {
    if (!isa<StringAttr>(attribute.getValue()))
      return op->emitError() << name << " must be a string";
    return success();
  }
  if (name == kLowPrecisionAttr) {
    if (!isa<UnitAttr>(attribute.getValue()))
      return op->emitError() << name << " takes no value";
    return success();
  }
  if (name == kStageAttr) {
    auto stage = dyn_cast<IntegerAttr>(attribute.getValue());
    if (!stage || !stage.getType().isSignlessInteger(64) || stage.getInt() < 0)
      return op->emitError() << name << " must be an i64 of at least 0";
    return success();
  }
  if (name != kVersionAttr && name != kBatchSizeAttr && name != kMicroBatchSizeAttr)
    return op->emitError() << "unknown attribute " << name;

  auto number = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!isa<ModuleOp>(op) || !number || !number.getType().isSignlessInteger(64) ||
      number.getInt() < 1)
    return op->emitError() << name << " must be a positive i64 on the module";
  if (name == kVersionAttr && number.getInt() > kSyntaxVersion)
    return op->emitError() << "this model has version " << number.getInt()
                           << ", but this dtc reads versions up to " << kSyntaxVersion;
  return success();
}
