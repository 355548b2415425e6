#include "compiler/job/Yaml.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <format>

namespace dtc::compiler {
namespace {

/// A lower-case word that no version of YAML gives a meaning.
bool isPlainWord(std::string_view text) {
  constexpr std::array kReserved = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"};
  return !text.empty() && text.front() >= 'a' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos &&
         std::ranges::find(kReserved, text) == kReserved.end();
}

/// Other bytes pass through as they are, since a path need not be UTF-8.
std::string printText(const std::string &text) {
  if (isPlainWord(text))
    return text;
  std::string quoted = "\"";
  for (const char letter : text) {
    if (std::iscntrl(static_cast<unsigned char>(letter)) != 0)
      quoted += std::format("\\x{:02x}", letter);
    else
      quoted += std::format("{}{}", letter == '"' || letter == '\\' ? "\\" : "", letter);
  }
  return quoted + '"';
}

/// YAML 1.1 reads 1e-08 as text: it wants a point.
std::string printReal(double number) {
  std::string digits = std::format("{}", number);
  if (std::isfinite(number) && digits.find('.') == std::string::npos)
    digits.insert(std::min(digits.find('e'), digits.size()), ".0");
  return digits;
}

} // namespace

std::string printYaml(const Json &value) {
  if (value.is_string())
    return printText(value.get_ref<const std::string &>());
  if (value.is_number_float())
    return printReal(value.get<double>());
  if (!value.is_structured())
    return value.dump();

  std::string items;
  for (const auto &item : value.items()) {
    items += items.empty() ? "" : ", ";
    items += value.is_object() ? printText(item.key()) + ": " : "";
    items += printYaml(item.value());
  }
  return value.is_object() ? "{" + items + "}" : "[" + items + "]";
}

} // namespace dtc::compiler
