#pragma once

#include "passes/pipeline/Units.h"

namespace dtc::pipeline {

/// A penalty is a scalar made of parameters alone, such as a regularizer. Models compute it beside
/// the loss, which would put every weight on the last stage too. This moves its unguarded ops back
/// to the first units that use their parameters anyway. Units may be left empty.
void movePenalties(mlir::func::FuncOp model, UnitMap &unitOf);

} // namespace dtc::pipeline
