#pragma once

namespace dtc::runtime {

class Session;

/// Copies the program's weight files into its loaded states, a chunk at a time. Call it before
/// Session::startUp. Throws InputError if a tensor is gone, has another shape, or is not finite.
void loadWeights(Session &session);

} // namespace dtc::runtime
