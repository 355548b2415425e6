#include "dialects/exec/Exec.h"

#include "dialects/dist/Dist.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::exec;

#include "dialects/exec/ExecDialect.cc.inc"
#include "dialects/exec/ExecEnums.cc.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/exec/ExecTypes.cc.inc"

#define GET_OP_CLASSES
#include "dialects/exec/ExecOps.cc.inc"

namespace dtc::exec {

void ExecDialect::initialize() {
  addTypes<BufferType, TicketType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/exec/ExecOps.cc.inc"
      >();
}

std::optional<int64_t> slotOf(Operation *op) {
  if (auto slot = dyn_cast_or_null<IntegerAttr>(op->getDiscardableAttr(kSlotAttr)))
    return slot.getInt();
  return std::nullopt;
}

void setSlot(Operation *op, std::optional<int64_t> slot) {
  if (slot)
    op->setDiscardableAttr(kSlotAttr, Builder(op).getI64IntegerAttr(*slot));
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  const auto buildType = [](Builder &builder, ArrayRef<Type> arguments, ArrayRef<Type> results,
                            function_interface_impl::VariadicFlag,
                            std::string &) { return builder.getFunctionType(arguments, results); };
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false, getFunctionTypeAttrName(result.name), buildType,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void KernelOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(printer, *this, /*isVariadic=*/false,
                                           getFunctionTypeAttrName(), getArgAttrsAttrName(),
                                           getResAttrsAttrName());
}

Operation *KernelOp::getLibraryCall() {
  Operation &first = front().front();
  return first.hasTrait<train::LibraryCall>() ? &first : nullptr;
}

LogicalResult YieldOp::verify() {
  if (!llvm::equal(getValues().getTypes(), getParentOp().getResultTypes()))
    return emitOpError("must give the kernel's result types");
  return success();
}

static LogicalResult verifyKernelUse(Operation *op, SymbolTableCollection &symbols,
                                     FlatSymbolRefAttr name, TypeRange inputs, TypeRange outputs) {
  auto kernel = symbols.lookupNearestSymbolFrom<KernelOp>(op, name);
  if (!kernel)
    return op->emitOpError() << "names " << name << ", which is not a kernel";
  if (train::equalUpToPlacement(inputs, kernel.getArgumentTypes()) &&
      train::equalUpToPlacement(outputs, kernel.getResultTypes()))
    return success();
  auto error = op->emitOpError() << "does not match the type of " << name;
  error.attachNote(kernel.getLoc()) << "declared here as " << kernel.getFunctionType();
  return error;
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (failed(train::verifyTies(*this, getTied())))
    return failure();
  return verifyKernelUse(*this, symbols, getKernelAttr(), getOperandTypes(), getResultTypes());
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyKernelUse(*this, symbols, getKernelAttr(), getInputs().getTypes(),
                         getOutputs().getTypes());
}

LogicalResult DeclaredOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!isa_and_nonnull<train::StateOp, train::InputOp>(
          symbols.lookupNearestSymbolFrom(*this, getSourceAttr())))
    return emitOpError() << "names " << getSourceAttr() << ", which is not a state or an input";
  return success();
}

LogicalResult ViewOp::verify() {
  const auto [strides, offset] = getType().getStridesAndOffset();
  const auto isKnown = [](int64_t value) { return value >= 0; };
  if (!isKnown(offset) || !llvm::all_of(strides, isKnown))
    return emitOpError("needs a fixed offset and fixed strides, none negative");
  return success();
}

LogicalResult SweepOp::verify() {
  for (Operation &op : *getBody())
    if (!isa<LaunchOp>(op))
      return op.emitOpError("cannot be in a sweep, which holds only launches");
  return success();
}

static LogicalResult verifyTicket(Operation *op) {
  if (!op->hasOneUse())
    return op->emitOpError("must be waited for exactly once");
  return success();
}

LogicalResult AllReduceOp::verify() { return verifyTicket(*this); }

LogicalResult CollectiveOp::verify() {
  if (failed(dist::verifyPieces(*this, getAxis(), getPieces().getTypes(), getWholes().getTypes(),
                                getDimensions(), getGroups())))
    return failure();
  return verifyTicket(*this);
}

LogicalResult ExchangeOp::verify() {
  if (!llvm::all_equal({getInputs().size(), getSendPeers().size(), getSendSlots().size()}) ||
      !llvm::all_equal({getOutputs().size(), getReceivePeers().size(), getReceiveSlots().size()}))
    return emitOpError("needs a peer and a slot for each view");
  return verifyTicket(*this);
}

} // namespace dtc::exec
