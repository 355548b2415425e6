#pragma once

#include "test/cuda/standins/core/Report.h"

namespace dtc::standin::ptx {

struct LoadError {
  std::string message;
  bool isTooNew = false;
};

/// A token is a string, one mark, or a word. Words hold their dots, as in `ld.global.f32`.
class Lexer {
public:
  explicit Lexer(std::string_view text);

  /// Empty at the end.
  std::string_view peek() const { return current; }
  std::string_view next();
  bool take(std::string_view token);
  void expect(std::string_view token);
  /// A literal, with its sign. A float gives its bits.
  std::uint64_t number();
  bool atNumber() const;
  void skipLine();

  int line() const { return lastLine; }
  [[noreturn]] void fail(Pieces message) const;

private:
  void skipBlanks();
  void scan();

  std::string_view rest;
  std::string_view current;
  int currentLine = 1;
  int lastLine = 1;
};

} // namespace dtc::standin::ptx
