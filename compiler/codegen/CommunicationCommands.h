#pragma once

#include "compiler/codegen/Addresses.h"
#include "runtime/format/Program_generated.h"

namespace dtc::compiler {

/// Nothing for a name that no program's mesh has.
std::optional<format::Axis> describeAxis(llvm::StringRef axis);

// The op's axis must be one that describeAxis knows. The ticket is left to the caller.
format::AllReduceT describeTraffic(exec::AllReduceOp op, const Addresses &addresses);
format::CollectiveT describeTraffic(exec::CollectiveOp op, const Addresses &addresses);
format::ExchangeT describeTraffic(exec::ExchangeOp op, const Addresses &addresses);

} // namespace dtc::compiler
