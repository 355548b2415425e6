#include "test/cuda/standins/ptx/Lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace dtc::standin::ptx {
namespace {

bool isInWord(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '.' || c == '%' ||
         c == '$';
}

} // namespace

Lexer::Lexer(std::string_view text) : rest(text) { scan(); }

void Lexer::skipBlanks() {
  while (!rest.empty()) {
    std::size_t length = 1;
    if (rest.starts_with("//"))
      length = std::min(rest.find('\n'), rest.size());
    else if (rest.starts_with("/*"))
      length = std::min(rest.find("*/"), rest.size() - 2) + 2;
    else if (!std::isspace(static_cast<unsigned char>(rest.front())))
      return;
    currentLine += static_cast<int>(std::count(rest.begin(), rest.begin() + length, '\n'));
    rest.remove_prefix(length);
  }
}

void Lexer::scan() {
  skipBlanks();
  std::size_t length = 0;
  while (length < rest.size() && (isInWord(rest[length]) || rest.substr(length, 2) == "::"))
    length += rest[length] == ':' ? 2 : 1;
  if (length == 0 && !rest.empty())
    length = rest.front() == '"' ? std::min(rest.find('"', 1), rest.size() - 1) + 1 : 1;
  current = rest.substr(0, length);
  rest.remove_prefix(length);
}

std::string_view Lexer::next() {
  if (current.empty())
    fail({"the text ends early"});
  const std::string_view token = current;
  lastLine = currentLine;
  scan();
  return token;
}

bool Lexer::take(std::string_view token) { return current == token && !next().empty(); }

void Lexer::expect(std::string_view token) {
  if (const std::string_view found = next(); found != token)
    fail({"expected '", token, "' and found '", found, "'"});
}

bool Lexer::atNumber() const {
  return current == "-" ||
         (!current.empty() && std::isdigit(static_cast<unsigned char>(current[0])));
}

std::uint64_t Lexer::number() {
  const bool isNegative = take("-");
  const std::string_view token = next();
  std::string_view digits = token.substr(0, token.size() - (token.ends_with('U') ? 1 : 0));
  const char prefix =
      digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | 32) : ' ';
  const bool isFloat = prefix == 'f' || prefix == 'd';
  int base = digits.starts_with('0') ? 8 : 10;
  if (isFloat || prefix == 'x' || prefix == 'b') {
    base = prefix == 'b' ? 2 : 16;
    digits.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end() || (isFloat && isNegative))
    fail({"'", token, "' is not a number that the interpreter reads"});
  return isNegative ? -value : value;
}

void Lexer::skipLine() {
  while (!current.empty() && currentLine == lastLine)
    next();
}

void Lexer::fail(Pieces message) const {
  throw LoadError{join({"line ", lastLine, " of the PTX: ", join(message)})};
}

} // namespace dtc::standin::ptx
