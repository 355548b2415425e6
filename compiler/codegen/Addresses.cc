#include "compiler/codegen/Addresses.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace dtc::compiler {

uint64_t Addresses::of(Value view) const {
  const uint64_t buffer =
      TypeSwitch<Operation *, uint64_t>(
          view.getDefiningOp<exec::ViewOp>().getBuffer().getDefiningOp())
          .Case<exec::AllocOp, exec::ConstantOp>(
              [](auto op) { return op.getOffsetAttr().getInt(); })
          .Case([&](exec::DeclaredOp op) { return ofDeclaration(symbols.lookup(op.getSource())); });
  return buffer + layoutOf(view).offset *
                      train::byteWidth(cast<MemRefType>(view.getType()).getElementType());
}

uint64_t Addresses::ofDeclaration(Operation *declaration) {
  return declaration->getAttrOfType<IntegerAttr>(exec::kOffsetAttr).getInt();
}

} // namespace dtc::compiler
