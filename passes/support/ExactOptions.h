// MLIR prints a pass's options with seven digits and no quotes. These print them so that they read
// back as they were, which the replay of a dump needs.
#pragma once

#include "mlir/Pass/PassOptions.h"

namespace mlir::detail {

template <>
void PassOptions::Option<double>::print(raw_ostream &os);
template <>
void PassOptions::ListOption<double>::print(raw_ostream &os);
template <>
void PassOptions::ListOption<std::string>::print(raw_ostream &os);

} // namespace mlir::detail
