#include "test/cuda/standins/ptx/Names.h"

#include <charconv>
#include <ranges>

namespace dtc::standin::ptx {
namespace {

struct SpecialName {
  std::string_view name;
  Special kind;
  unsigned part;
};

constexpr SpecialName kSpecials[] = {
    {"%tid.x", Special::Thread, 0},         {"%tid.y", Special::Thread, 1},
    {"%tid.z", Special::Thread, 2},         {"%ntid.x", Special::Threads, 0},
    {"%ntid.y", Special::Threads, 1},       {"%ntid.z", Special::Threads, 2},
    {"%ctaid.x", Special::Block, 0},        {"%ctaid.y", Special::Block, 1},
    {"%ctaid.z", Special::Block, 2},        {"%nctaid.x", Special::Blocks, 0},
    {"%nctaid.y", Special::Blocks, 1},      {"%nctaid.z", Special::Blocks, 2},
    {"%laneid", Special::Lane, 0},          {"%lanemask_lt", Special::LaneMask, 1},
    {"%lanemask_eq", Special::LaneMask, 2}, {"%lanemask_le", Special::LaneMask, 3},
    {"%lanemask_gt", Special::LaneMask, 4}, {"%lanemask_ge", Special::LaneMask, 6},
};

std::uint64_t alignUp(std::uint64_t offset, std::uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

} // namespace

Names::Names(Kernel &kernel, Variables moduleVariables)
    : kernel(kernel), variables(std::move(moduleVariables)) {}

void Names::declareRegister(std::string_view name) { scopes.back().registers[name] = fresh(); }

void Names::declareRegisters(std::string_view prefix, std::uint64_t count) {
  scopes.back().families[prefix] = count;
}

void Names::declareVariable(std::string_view name, Variable variable) {
  if (variable.space == Space::Param) {
    const std::uint64_t used = kernel.parameters.empty() ? 0 : kernel.parameters.back().end();
    variable.range.begin = alignUp(used, variable.alignment);
    kernel.parameters.push_back(variable.range);
  } else if (variable.space == Space::Local) {
    variable.range.begin = alignUp(kernel.localBytes, variable.alignment);
    kernel.localBytes = variable.range.end();
  }
  variables[name] = variable;
}

Slot Names::findRegister(std::string_view name) {
  const std::size_t prefixLength = name.find_last_not_of("0123456789") + 1;
  std::uint64_t number = ~std::uint64_t{0};
  std::from_chars(name.begin() + prefixLength, name.end(), number);
  for (auto &scope : std::views::reverse(scopes)) {
    if (const auto found = scope.registers.find(name); found != scope.registers.end())
      return found->second;
    const auto family = scope.families.find(name.substr(0, prefixLength));
    if (family != scope.families.end() && number < family->second)
      return scope.registers[name] = fresh();
  }
  return kNoSlot;
}

Slot Names::findSpecial(std::string_view name) {
  if (name == "WARP_SZ")
    return constant(kWarpSize);
  for (const SpecialName &special : kSpecials) {
    if (special.name != name)
      continue;
    kernel.specials.push_back({fresh(), special.kind, special.part});
    return kernel.specials.back().slot;
  }
  return kNoSlot;
}

Slot Names::findValue(std::string_view name) {
  if (const Slot slot = findRegister(name); slot != kNoSlot)
    return slot;
  const auto found = variables.find(name);
  if (found == variables.end())
    return findSpecial(name);

  Variable &variable = found->second;
  if (variable.isDynamic)
    return constant(kDynamicShared);
  if (variable.space == Space::Shared && variable.range.begin == 0) {
    // Aligned no better than declared.
    variable.range.begin =
        (kernel.sharedVariables.size() + 2) * kDynamicShared + variable.alignment;
    kernel.sharedVariables.push_back(variable.range);
    kernel.sharedBytes = alignUp(kernel.sharedBytes, variable.alignment) + variable.range.bytes;
  }
  return constant(variable.range.begin);
}

const Variable *Names::findVariable(std::string_view name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? nullptr : &found->second;
}

Slot Names::constant(std::uint64_t value) {
  const auto [entry, isNew] = constants.emplace(value, kernel.slots);
  if (isNew)
    kernel.constants.push_back({fresh(), value});
  return entry->second;
}

Slot Names::carry() {
  if (carrySlot == kNoSlot)
    carrySlot = fresh();
  return carrySlot;
}

} // namespace dtc::standin::ptx
