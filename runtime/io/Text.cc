#include "runtime/io/Text.h"

#include <algorithm>
#include <format>

namespace dtc::runtime {
namespace {

constexpr std::size_t kLineWidth = 100;

/// In code points of UTF-8.
std::size_t widthOf(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

} // namespace

std::string withoutControls(std::string text) {
  for (char &byte : text)
    if ((byte >= 0 && byte < ' ') || byte == 0x7F)
      byte = byte >= '\t' && byte <= '\r' ? ' ' : '?';
  return text;
}

bool Table::holdsWords(std::size_t column) const {
  return std::ranges::find(wordColumns, column) != wordColumns.end();
}

std::string printTable(const Table &table) {
  std::vector<Table::Row> rows = table.rows;
  if (!table.header.empty())
    rows.insert(rows.begin(), table.header);
  std::vector<std::size_t> widths;
  for (const Table::Row &row : rows) {
    widths.resize(row.size());
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], widthOf(row[column]));
  }
  std::string text;
  for (const Table::Row &row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = withoutControls(row[column]);
      const std::string padding(widths[column] - widthOf(cell), ' ');
      text += "  " + (table.holdsWords(column) ? cell + padding : padding + cell);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string wrap(std::string_view paragraph, std::string_view indent) {
  const std::size_t width = kLineWidth - indent.size();
  std::string text;
  while (!paragraph.empty()) {
    const std::size_t end =
        paragraph.size() <= width ? std::string_view::npos : paragraph.rfind(' ', width);
    text += std::format("{}{}\n", indent, withoutControls(std::string(paragraph.substr(0, end))));
    paragraph.remove_prefix(end == std::string_view::npos ? paragraph.size() : end + 1);
  }
  return text;
}

std::string formatCount(std::uint64_t count) {
  return count < 1000 ? std::to_string(count)
                      : std::format("{},{:03}", formatCount(count / 1000), count % 1000);
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  if (count == 1 || many.empty())
    return std::format("{} {}{}", formatCount(count), one, count == 1 ? "" : "s");
  return std::format("{} {}", formatCount(count), many);
}

} // namespace dtc::runtime
