#include "passes/support/ExactOptions.h"

#include <format>

namespace mlir::detail {

static std::string spell(double number) { return std::format("{}", number); }

/// MLIR's quotes have no escapes.
static std::string spell(const std::string &text) {
  if (text.find_first_of(" ,'\"()[]{}") == std::string::npos)
    return text;
  const char quote = text.find('"') == std::string::npos ? '"' : '\'';
  return quote + text + quote;
}

template <typename List>
static void printList(raw_ostream &os, const List &list) {
  if (list.empty())
    return;
  os << list.ArgStr << "={";
  llvm::interleave(list, os, [&](const auto &item) { os << spell(item); }, ",");
  os << '}';
}

template <>
void PassOptions::Option<double>::print(raw_ostream &os) {
  os << ArgStr << '=' << spell(getValue());
}

template <>
void PassOptions::ListOption<double>::print(raw_ostream &os) {
  printList(os, *this);
}

template <>
void PassOptions::ListOption<std::string>::print(raw_ostream &os) {
  printList(os, *this);
}

} // namespace mlir::detail
