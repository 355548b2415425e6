#pragma once

#include "runtime/cuda/Gpu.h"

#include <memory>

namespace dtc::runtime::gpu {

/// Runs products through cuBLASLt. Where that has no algorithm with a bias, the bias is copied into
/// the result and the product added to it. Where it has none at all, dtc's own kernel runs.
class Products {
public:
  explicit Products(Gpu &gpu);
  ~Products();

  /// Drains, if the product's shape is new. A 16-bit product with no bias may have an fp32 result.
  void run(const format::MatmulT &matmul, const format::Slot &slot,
           std::optional<format::ElementType> resultType = std::nullopt);

private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation;
};

} // namespace dtc::runtime::gpu
