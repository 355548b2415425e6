#pragma once

namespace dtc::runtime {

class Session;

/// Copies each rank's pieces of the program's weight files into its loaded states. All ranks call
/// it before Session::startUp, and all throw InputError if a tensor is gone, has another shape, or
/// is not finite.
void loadWeights(Session &session);

} // namespace dtc::runtime
