#pragma once

#include "dtc/Tensor.h"

namespace dtc::runtime {

class Session;

/// Copies each rank's pieces of the program's weight files into its loaded states. All ranks call
/// it before Session::startUp, and all throw InputError if a tensor is gone, has another shape, or
/// is not finite.
/// With `inMemory`, it reads those instead of files.
void loadWeights(Session &session, const TensorViews *inMemory = nullptr);

} // namespace dtc::runtime
