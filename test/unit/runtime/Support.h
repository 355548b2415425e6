// Hand-made programs for the runtime's tests, which link no compiler.
#pragma once

#include "dtc/Error.h"
#include "runtime/format/KernelAbi.h"
#include "runtime/format/Mesh.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <memory>
#include <utility>
#include <vector>

#define CHECK_THROWS_SAYING(expression, type, text)                                                \
  CHECK_THROWS_MATCHES(expression, type,                                                           \
                       Catch::Matchers::MessageMatches(Catch::Matchers::ContainsSubstring(text)))
#define CHECK_REFUSED(expression, text) CHECK_THROWS_SAYING(expression, InputError, text)
#define CHECK_FAILS(expression, text) CHECK_THROWS_SAYING(expression, Error, text)

namespace dtc::test {

using Commands = std::vector<std::unique_ptr<format::CommandT>>;

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

template <typename T>
void addCommand(Commands &commands, int slot, T operation) {
  format::CommandT &command = append(commands);
  command.slot = slot;
  command.operation.Set(std::move(operation));
}

inline format::Extent fixed(std::int64_t count) { return {count, false}; }
inline format::Extent perRow(std::int64_t count) { return {count, true}; }

/// Two x86-64 functions that jump to the first and to the second of the addresses that their first
/// argument points at. With them, a test's kernels can be ordinary C++.
inline std::unique_ptr<format::CodeT> trampolines() {
  auto code = std::make_unique<format::CodeT>();
  code->image = {0x48, 0x8b, 0x07, 0xff, 0x20,        // mov rax, [rdi]; jmp [rax]
                 0x48, 0x8b, 0x07, 0xff, 0x60, 0x08}; // mov rax, [rdi]; jmp [rax + 8]
  return code;
}
inline constexpr std::int64_t kFirstTrampoline = 0;
inline constexpr std::int64_t kSecondTrampoline = 5;

inline std::unique_ptr<format::LaunchT> makeLaunch(std::vector<std::uint64_t> arguments,
                                                   format::Extent units, std::int64_t grain,
                                                   std::int64_t unitCost = 1) {
  auto launch = std::make_unique<format::LaunchT>();
  launch->function = kFirstTrampoline;
  launch->arguments = std::move(arguments);
  launch->units = units;
  launch->grain = grain;
  launch->unit_cost = unitCost;
  return launch;
}

} // namespace dtc::test
