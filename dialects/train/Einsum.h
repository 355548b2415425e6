#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace dtc::train {

/// The letters of a `train.matmul` equation, "lhs,rhs->result".
struct Einsum {
  llvm::StringRef lhs;
  llvm::StringRef rhs;
  llvm::StringRef result;

  /// Nothing unless each letter stands at most once in each part, and in at least two parts.
  static std::optional<Einsum> parse(llvm::StringRef equation);
  std::string str() const;

  /// The products that turn the result's gradient, as their lhs, into an operand's.
  Einsum lhsGradient() const { return {result, rhs, lhs}; }
  Einsum rhsGradient() const { return {result, lhs, rhs}; }
};

} // namespace dtc::train
