// How the stand-ins say that a contract was broken.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace dtc::standin {

/// Text or a number in a message. std::format would double the time that these files take to build.
struct Piece {
  Piece(std::string_view text) : text(text) {}
  Piece(const char *text) : text(text) {}
  Piece(const std::string &text) : text(text) {}
  template <std::integral T>
  Piece(T number) : number(static_cast<std::int64_t>(number)), isNumber(true) {}

  std::string_view text;
  std::int64_t number = 0;
  bool isNumber = false;
};

using Pieces = std::initializer_list<Piece>;

std::string join(Pieces pieces);
std::string hex(std::uint64_t value);

/// Prints a line that starts with "simulated CUDA".
void say(Pieces message);
/// Names the rule and the thread's activity, and aborts.
[[noreturn]] void violate(std::string_view rule, Pieces message);

inline void require(bool holds, std::string_view rule, Pieces message) {
  if (!holds)
    violate(rule, message);
}

/// While it lives, names the call or the queued operation that this thread is in.
class Activity {
public:
  explicit Activity(const char *name);
  Activity(const Activity &) = delete;
  ~Activity();

private:
  const char *outer;
};

} // namespace dtc::standin
