#pragma once

#include "runtime/cpu/kernels/Kernels.h"

#include <memory>

namespace dtc::runtime {

/// oneDNN's matmul, with a plan for each shape that it has met.
class OneDnn {
public:
  explicit OneDnn(int threads);
  ~OneDnn();

  /// Whether the product has terms, and is in fp32 or in a bf16 that the CPU multiplies natively.
  /// oneDNN refuses or emulates other 16-bit products.
  static bool canMultiply(const Product &product);
  /// The addend, if any, is c itself or one repeated row.
  void multiply(const Product &product);

private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation;
};

} // namespace dtc::runtime
