// The arithmetic, in column order and from the descriptors alone.
#pragma once

#include "test/cuda/standins/cublas/Problem.h"

namespace dtc::standin::cublas {

struct Product {
  void run(Memory &memory, Footprint &footprint) const;

  Problem problem;
  float alpha = 1;
  float beta = 0;
  Address a = 0, b = 0, c = 0, d = 0;
  Range workspace;
  /// Algorithms differ in their last bits.
  bool sumsBackwards = false;
};

/// From the first element to the last.
Range spanOf(Address start, const Layout &layout);

} // namespace dtc::standin::cublas
