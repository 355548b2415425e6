#include "runtime/io/Shell.h"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace dtc::runtime {

std::string quoteForShell(const std::string &text) {
  const auto isPlain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("/._-+=:,@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, isPlain))
    return text;
  std::string word = "'";
  for (const char letter : text) {
    if (letter == '\'')
      word += R"('\'')";
    else if (letter == '\n' || letter == '\r')
      word += letter == '\n' ? R"('$'\n'')" : R"('$'\r'')";
    else
      word += letter;
  }
  return word + "'";
}

} // namespace dtc::runtime
