#pragma once

#include "dtc/Error.h"
#include "runtime/io/Safetensors.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cstdlib>
#include <fstream>

/// Checks that an expression throws dtc::InputError with this text in its message.
#define CHECK_REFUSED(expression, text)                                                            \
  CHECK_THROWS_MATCHES(expression, dtc::InputError,                                                \
                       Catch::Matchers::MessageMatches(Catch::Matchers::ContainsSubstring(text)))

namespace dtc::test {

template <typename Element>
std::string bytesOf(const std::vector<Element> &elements) {
  return {reinterpret_cast<const char *>(elements.data()), elements.size() * sizeof(Element)};
}

template <typename Element>
std::vector<Element> elementsOf(std::span<const std::byte> bytes) {
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  std::ranges::copy(bytes, reinterpret_cast<std::byte *>(elements.data()));
  return elements;
}

inline std::string readFile(const std::filesystem::path &path) {
  return std::string(runtime::MappedFile(path).text());
}

/// A temporary folder.
class Scratch {
public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "dtc-test-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    folder = name;
  }
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  std::filesystem::path operator/(const std::filesystem::path &name) const { return folder / name; }

  std::filesystem::path write(const std::filesystem::path &name, std::string_view contents) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << contents;
    return folder / name;
  }

  /// `payload` is the bytes of all the tensors.
  std::filesystem::path writeTensors(const std::filesystem::path &name,
                                     const std::vector<runtime::TensorInfo> &tensors,
                                     std::string_view payload) const {
    runtime::SafetensorsWriter writer(folder / name, tensors);
    writer.write(std::as_bytes(std::span(payload)));
    writer.commit();
    return folder / name;
  }

  std::filesystem::path folder;
};

} // namespace dtc::test
