// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dtc::runtime {

/// A name must not steer the terminal. Line breaks and tabs become spaces, and the others '?'.
std::string withoutControls(std::string text);

struct Table {
  using Row = std::vector<std::string>;

  Row header;
  std::vector<Row> rows;
  /// The columns that hold words, and keep to the left.
  std::vector<std::size_t> wordColumns;

  bool holdsWords(std::size_t column) const;
};

/// In aligned columns, indented, and without control characters.
std::string printTable(const Table &table);
/// Breaks a paragraph into lines that start with `indent`.
std::string wrap(std::string_view paragraph, std::string_view indent);

/// Such as "16,384".
std::string formatCount(std::uint64_t count);
/// Such as "1 rank" or "16,384 ranks".
std::string counted(std::uint64_t count, std::string_view one, std::string_view many = "");

/// Such as "moment1, moment2", or "none".
std::string listed(auto &&names) {
  std::string text;
  for (const std::string_view name : names)
    text.append(text.empty() ? "" : ", ").append(name);
  return text.empty() ? "none" : text;
}

} // namespace dtc::runtime
