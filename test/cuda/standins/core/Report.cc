#include "test/cuda/standins/core/Report.h"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace dtc::standin {
namespace {

thread_local const char *activity = "the process";

} // namespace

std::string join(Pieces pieces) {
  std::string result;
  for (const Piece &piece : pieces)
    result += piece.isNumber ? std::to_string(piece.number) : piece.text;
  return result;
}

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  char *end = std::to_chars(digits.begin(), digits.end(), value, 16).ptr;
  return "0x" + std::string(digits.data(), end);
}

void say(Pieces message) { std::fprintf(stderr, "simulated CUDA: %s\n", join(message).c_str()); }

void violate(std::string_view rule, Pieces message) {
  say({activity, " breaks rule '", rule, "': ", join(message)});
  std::abort();
}

Activity::Activity(const char *name) : outer(std::exchange(activity, name)) {}

Activity::~Activity() { activity = outer; }

} // namespace dtc::standin
