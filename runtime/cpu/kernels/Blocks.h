// Copies and products of blocks that fit in cache. Matmul and attention are both made of these.
#pragma once

#include "runtime/cpu/kernels/Simd.h"

namespace dtc::runtime::DTC_ISA {

/// A product keeps a strip of rows by a panel of columns in registers. AVX-512 has 32 of them, the
/// others 16.
inline constexpr std::int64_t kStrip = kLanes == 16 ? 8 : 6;
inline constexpr std::int64_t kPanelVectors = 2;
inline constexpr std::int64_t kPanel = kPanelVectors * kLanes;

/// destination[rows, columns] = source, which has a stride of 1 along one axis.
void copyBlock(Strided source, std::int64_t rows, std::int64_t columns, Rows destination);

/// The same, and fills the rest of each row's last panel with zeros.
void copyPadded(Strided source, std::int64_t rows, std::int64_t columns, Rows destination);

/// Multiplies the operands where they lie. The rows of b must be contiguous, and readable up to a
/// multiple of kLanes. Panel p of b starts `p * panelStride` floats after the first.
void multiplyBlock(const Product &product, std::int64_t panelStride = kPanel);

} // namespace dtc::runtime::DTC_ISA
