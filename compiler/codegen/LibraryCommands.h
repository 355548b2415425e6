#pragma once

#include "compiler/codegen/Addresses.h"
#include "runtime/format/Program_generated.h"

namespace dtc::compiler {

/// That of a tensor or a view.
format::ElementType describeElement(mlir::Type shaped);

/// The command for a launch whose kernel is the library call `call`.
format::OperationUnion describeLibraryCall(exec::LaunchOp launch, mlir::Operation *call,
                                           const Addresses &addresses, int64_t maxRows,
                                           uint64_t scratchOffset);

template <typename Operation>
format::OperationUnion asOperation(Operation operation) {
  format::OperationUnion wrapped;
  wrapped.Set(std::move(operation));
  return wrapped;
}

} // namespace dtc::compiler
