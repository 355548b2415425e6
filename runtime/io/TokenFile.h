#pragma once

#include "dtc/Tensor.h"
#include "runtime/io/MappedFile.h"

namespace dtc::runtime {

struct Tokens {
  DType type = DType::UInt8;
  std::span<const std::byte> bytes;
  /// Whether the file has no header, so that `type` is the caller's word.
  bool isRaw = false;
};

/// Finds the tokens in a .npy file of one dimension, in an llm.c file, or else in a raw file of
/// `rawType`. Throws InputError if the file is damaged.
Tokens findTokens(const MappedFile &file, DType rawType);

} // namespace dtc::runtime
