#pragma once

#include "runtime/aoa/Syntax.h"
#include "runtime/io/LazyTensor.h"

namespace dtc::runtime::aoa {

/// What a statement with no macros makes of the tensors on its left: one for each name on its
/// right.
std::vector<LazyTensor> applyForm(const Statement &statement, const std::vector<LazyTensor> &left);

bool isCast(const Statement &statement);

} // namespace dtc::runtime::aoa
