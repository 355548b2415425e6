#pragma once

#include <string>

#define TWICE(x) x + x // finds bugprone-macro-parentheses

int definedInHeader() { return 0; } // finds misc-definitions-in-headers

// Ours, though the template is a system header's.
template <>
struct std::hash<struct Planted> {
  int Badly_Named; // finds readability-identifier-naming
};

template <typename Text>
std::size_t sizeAfterMove(Text text) {
  const Text taken = std::move(text);
  return text.size() + taken.size(); // finds bugprone-use-after-move
}
