#include "dialects/train/Einsum.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/Twine.h"

namespace dtc::train {

std::optional<Einsum> Einsum::parse(llvm::StringRef equation) {
  if (equation.count("->") != 1 || equation.count(',') != 1)
    return std::nullopt;
  const auto [operands, result] = equation.split("->");
  const auto [lhs, rhs] = operands.split(',');
  for (const llvm::StringRef part : {lhs, rhs, result})
    for (const char letter : part)
      if (!llvm::isAlpha(letter) || part.count(letter) > 1 || equation.count(letter) < 2)
        return std::nullopt;
  return Einsum{lhs, rhs, result};
}

std::string Einsum::str() const { return (lhs + "," + rhs + "->" + result).str(); }

} // namespace dtc::train
