#include "runtime/aoa/Syntax.h"

#include "dtc/Error.h"

#include <algorithm>
#include <charconv>
#include <format>

namespace dtc::runtime::aoa {
namespace {

constexpr std::int64_t kMaxRange = 4096;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool startsName(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continuesName(char c) {
  return startsName(c) || isDigit(c) || c == '.' || c == '$' || c == '*' || c == '^';
}
bool isForm(std::string_view word) {
  return word == "fused_qkv" || word == "fused_qkv_old" || word == "fused_ffn";
}

/// Blanks before a token are skipped.
class Cursor {
public:
  explicit Cursor(std::string_view text) : text(text) {}

  /// 0 at the end, and at a comment.
  char peek() {
    position = std::min(text.find_first_not_of(" \t\r", position), text.size());
    return position == text.size() || text[position] == '#' ? '\0' : text[position];
  }
  bool isAtEnd() { return peek() == '\0' && (position == text.size() || text[position] == '#'); }

  bool take(std::string_view token) {
    peek();
    const bool isNext = text.substr(position).starts_with(token);
    position += isNext ? token.size() : 0;
    return isNext;
  }

  std::string_view takeWhile(const auto &isWanted) {
    const std::size_t start = position;
    while (position < text.size() && isWanted(text[position]))
      ++position;
    return text.substr(start, position - start);
  }

  std::optional<std::int64_t> takeInteger() {
    if (!isDigit(peek()))
      return std::nullopt;
    std::int64_t number = 0;
    const auto [end, error] =
        std::from_chars(text.data() + position, text.data() + text.size(), number);
    if (error != std::errc())
      return std::nullopt;
    position = end - text.data();
    return number;
  }

protected:
  std::string_view text;
  std::size_t position = 0;
};

/// One line, which has any number of statements.
class LineParser : public Cursor {
public:
  LineParser(std::string_view line, std::string place) : Cursor(line), place(std::move(place)) {}

  Statement parseStatement() {
    start = position;
    Statement statement{.place = place};
    do
      addNames(parseName(), statement.left);
    while (take(","));
    expect(take("->"), "',' or '->'");
    addNames(parseName(), statement.right);
    while (take(",")) {
      const Word word = parseName();
      if (take("="))
        statement.attributes.push_back({word, parseValue()});
      else if (isForm(word.text) || !statement.attributes.empty())
        statement.attributes.push_back({.name = word});
      else
        addNames(word, statement.right);
    }
    statement.text = textUpTo(position);
    return statement;
  }

private:
  std::string textUpTo(std::size_t end) const {
    const std::string_view written = text.substr(start, end - start);
    return std::string(written.substr(0, written.find_last_not_of(" \t\r") + 1));
  }

  void expect(bool isThere, std::string_view what) const {
    if (!isThere)
      Statement{.place = place, .text = textUpTo(text.size())}.fail(
          {.column = position + 1}, std::format("expected {}", what));
  }

  Word parseName() {
    expect(startsName(peek()), "a name");
    const std::size_t column = position + 1;
    return {.text = std::string(takeWhile(continuesName)), .column = column};
  }

  std::int64_t parseInteger(std::string_view expected = "a whole number from 0") {
    const std::optional<std::int64_t> number = takeInteger();
    expect(number.has_value(), expected);
    return *number;
  }

  decltype(Attribute::value) parseValue() {
    const char quote = peek();
    if (quote != '\'' && quote != '"')
      return parseInteger("a whole number from 0, or text in quotes");
    ++position;
    std::string value(takeWhile([&](char c) { return c != quote; }));
    expect(take({&quote, 1}), "the closing quote");
    return value;
  }

  void addNames(const Word &word, std::vector<Word> &names) {
    if (!take("[")) {
      names.push_back(word);
      return;
    }
    const std::int64_t begin = parseInteger();
    expect(take(":"), "':'");
    const std::int64_t end = parseInteger();
    expect(end > begin && end - begin <= kMaxRange,
           std::format("a range of 1 to {} names", kMaxRange));
    expect(take("]"), "']'");
    for (std::int64_t index = begin; index < end; ++index)
      names.push_back({.text = std::format("{}_{}", word.text, index), .column = word.column});
  }

  std::string place;
  std::size_t start = 0;
};

} // namespace

void Statement::fail(const Word &word, std::string_view cause) const {
  throw InputError(std::format("{}:{}: {}, in `{}`", place, word.column, cause, text));
}

std::vector<Statement> parse(std::string_view text, const std::string &name) {
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF"; text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());
  std::vector<Statement> statements;
  for (std::size_t line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    for (LineParser parser(text.substr(0, end), std::format("{}:{}", name, line));
         !parser.isAtEnd();)
      statements.push_back(parser.parseStatement());
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return statements;
}

std::optional<std::vector<std::int64_t>> parseList(std::string_view text) {
  Cursor cursor(text);
  std::vector<std::int64_t> numbers;
  if (!cursor.take("["))
    return std::nullopt;
  while (!cursor.take("]")) {
    const auto number = numbers.empty() || cursor.take(",") ? cursor.takeInteger() : std::nullopt;
    if (!number)
      return std::nullopt;
    numbers.push_back(*number);
  }
  return cursor.isAtEnd() ? std::optional(numbers) : std::nullopt;
}

} // namespace dtc::runtime::aoa
