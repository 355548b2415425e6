#pragma once

#include "runtime/cpu/kernels/Kernels.h"

#include <memory>

namespace dtc::runtime {

/// oneDNN's matmul, with a plan for each shape that it has met.
class OneDnn {
public:
  explicit OneDnn(int threads);
  ~OneDnn();

  /// The addend, if any, is c itself or one repeated row.
  void multiply(const Product &product);

private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation;
};

} // namespace dtc::runtime
