// Gives a slot to each name and literal in a kernel.
#pragma once

#include "test/cuda/standins/ptx/Program.h"

#include <string_view>
#include <unordered_map>

namespace dtc::standin::ptx {

struct Variable {
  Space space = Space::Global;
  /// A shared variable has its address only within a kernel.
  Range range;
  std::uint64_t alignment = 1;
  bool isDynamic = false;
};

using Variables = std::unordered_map<std::string_view, Variable>;

class Names {
public:
  Names(Kernel &kernel, Variables moduleVariables);

  void openScope() { scopes.emplace_back(); }
  void closeScope() { scopes.pop_back(); }
  std::size_t depth() const { return scopes.size(); }

  void declareRegister(std::string_view name);
  /// As in `%r<12>`.
  void declareRegisters(std::string_view prefix, std::uint64_t count);
  /// Also finds room for a parameter or a local variable.
  void declareVariable(std::string_view name, Variable variable);

  /// Or kNoSlot.
  Slot findRegister(std::string_view name);
  /// A register, a special register or a variable's address. Or kNoSlot.
  Slot findValue(std::string_view name);
  const Variable *findVariable(std::string_view name) const;
  Slot constant(std::uint64_t value);
  Slot carry();
  /// A register that has no name.
  Slot fresh() { return kernel.slots++; }

private:
  struct Scope {
    std::unordered_map<std::string_view, Slot> registers;
    std::unordered_map<std::string_view, std::uint64_t> families;
  };

  Slot findSpecial(std::string_view name);

  Kernel &kernel;
  Variables variables;
  std::vector<Scope> scopes;
  std::unordered_map<std::uint64_t, Slot> constants;
  Slot carrySlot = kNoSlot;
};

} // namespace dtc::standin::ptx
