// What the fuzzers share. Each defines fuzz(), and Fuzzer.cc hands it to libFuzzer.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace dtc::test {

/// Any exception that leaves it is a finding.
void fuzz(std::string_view input);

/// Aborts, saying what was promised, unless it holds.
void require(bool holds, std::string_view promise);

/// Whether `parse` takes its input. It may refuse only with an InputError that names `culprit`, and
/// under --accept-all not at all.
bool accepts(std::string_view culprit, const std::function<void()> &parse);

/// Replaces a file in this process's temporary folder.
std::filesystem::path writeScratch(std::string_view name, std::string_view contents);

template <typename Number>
std::string bytesOf(Number number) {
  return {reinterpret_cast<const char *>(&number), sizeof number};
}

} // namespace dtc::test
