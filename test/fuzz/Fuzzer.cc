#include "test/fuzz/Fuzzer.h"

#include "dtc/Error.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <span>

namespace fs = std::filesystem;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t *data, std::size_t size, std::size_t maxSize);

namespace dtc::test {
namespace {

bool mustAccept = false;

struct ScratchFolder {
  ScratchFolder() { require(::mkdtemp(name.data()) != nullptr, "a temporary folder can be made"); }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(name, ignored);
  }

  std::string name = fs::temp_directory_path() / "dtc-fuzz-XXXXXX";
};

/// Small, or next to a power of two at which a type or a product ends. Changes of single bytes
/// seldom make those.
std::uint64_t drawNumber(std::minstd_rand &random) {
  constexpr int kExponents[] = {8, 16, 31, 32, 60, 61, 62, 63};
  if (random() % 2 == 0)
    return random() % 9 - (random() % 8 == 0 ? 1 : 0);
  const int exponent = kExponents[random() % std::size(kExponents)];
  return (std::uint64_t{1} << exponent) - (random() % 2);
}

void replaceBinary(std::string &input, std::minstd_rand &random) {
  const std::size_t width = random() % 2 == 0 ? 4 : 8;
  input.replace(random() % input.size() / width * width, width, bytesOf(drawNumber(random)), 0,
                width);
}

/// Half of the time its later copies change too, since sizes often have to agree.
void replaceDecimal(std::string &input, std::minstd_rand &random) {
  constexpr std::string_view kDigits = "0123456789";
  const std::string number = std::to_string(static_cast<std::int64_t>(drawNumber(random)));
  const bool changesCopies = random() % 2 == 0;
  std::string old;
  for (std::size_t at = random() % input.size();
       (at = input.find_first_of(kDigits, at)) != std::string::npos;) {
    const std::string found = input.substr(at, input.find_first_not_of(kDigits, at) - at);
    const bool changes = old.empty() || (changesCopies && found == old);
    if (changes) {
      old = found;
      input.replace(at, found.size(), number);
    }
    at += changes ? number.size() : found.size();
  }
}

} // namespace

void require(bool holds, std::string_view promise) {
  if (holds)
    return;
  std::fprintf(stderr, "broken promise: %s\n", std::string(promise).c_str());
  std::abort();
}

bool accepts(std::string_view culprit, const std::function<void()> &parse) {
  try {
    parse();
    return true;
  } catch (const InputError &error) {
    const std::string message = error.what();
    require(!mustAccept, "the input is accepted, but: " + message);
    require(message.find(culprit) != std::string::npos,
            "a refusal names " + std::string(culprit) + ", but: " + message);
    return false;
  }
}

fs::path writeScratch(std::string_view name, std::string_view contents) {
  static const ScratchFolder folder;
  fs::path path = fs::path(folder.name) / name;
  // Truncating would make ext4 flush the file.
  fs::remove(path);
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << contents << std::flush),
          "a temporary file can be written");
  return path;
}

} // namespace dtc::test

// NOLINTBEGIN(readability-identifier-naming)

/// libFuzzer leaves flags with two dashes to us.
extern "C" int LLVMFuzzerInitialize(int *count, char ***arguments) {
  dtc::test::mustAccept = std::ranges::any_of(
      std::span(*arguments, *count), [](std::string_view word) { return word == "--accept-all"; });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size) {
  dtc::test::fuzz({reinterpret_cast<const char *>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t *data, std::size_t size,
                                               std::size_t maxSize, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 2 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  std::string input(reinterpret_cast<const char *>(data), size);
  if (input.find('\0') == std::string::npos)
    dtc::test::replaceDecimal(input, random);
  else
    dtc::test::replaceBinary(input, random);
  return input.copy(reinterpret_cast<char *>(data), maxSize);
}

// NOLINTEND(readability-identifier-naming)
