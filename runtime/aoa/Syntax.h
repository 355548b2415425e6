// The text of AOA statements. docs/aoa.md has the language.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace dtc::runtime::aoa {

/// Stands alone on one side, for no tensor.
inline constexpr std::string_view kNothing = "_";
/// Ends a name on the left, to reverse its axes.
inline constexpr std::string_view kTransposed = "^T";

struct Word {
  std::string text;
  /// From 1.
  std::size_t column = 0;
};

struct Attribute {
  Word name;
  /// A bare word has none.
  std::variant<std::monostate, std::int64_t, std::string> value;
};

struct Statement {
  std::vector<Word> left;
  std::vector<Word> right;
  std::vector<Attribute> attributes;
  /// "FILE:LINE".
  std::string place;
  /// As it was written.
  std::string text;

  /// Throws InputError with the place, the word's column and the statement.
  [[noreturn]] void fail(const Word &word, std::string_view cause) const;
};

/// Ranges such as w[0:3] come out as their names. Other macros depend on the tensors, and remain.
std::vector<Statement> parse(std::string_view text, const std::string &name);

/// The numbers of a list such as "[1, 0]", or nothing if it is not one.
std::optional<std::vector<std::int64_t>> parseList(std::string_view text);

} // namespace dtc::runtime::aoa
