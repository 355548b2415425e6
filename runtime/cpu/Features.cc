#include "runtime/cpu/Features.h"

#include <algorithm>
#include <initializer_list>
#include <map>

namespace dtc::runtime {

bool hostHasFeature(std::string_view name) {
  // The builtin takes only literals.
  static const std::map<std::string_view, bool> features = {
      {"avx", __builtin_cpu_supports("avx")},
      {"avx2", __builtin_cpu_supports("avx2")},
      {"avx512bf16", __builtin_cpu_supports("avx512bf16")},
      {"avx512bw", __builtin_cpu_supports("avx512bw")},
      {"avx512dq", __builtin_cpu_supports("avx512dq")},
      {"avx512f", __builtin_cpu_supports("avx512f")},
      {"avx512vl", __builtin_cpu_supports("avx512vl")},
      {"bmi", __builtin_cpu_supports("bmi")},
      {"bmi2", __builtin_cpu_supports("bmi2")},
      {"f16c", __builtin_cpu_supports("f16c")},
      {"fma", __builtin_cpu_supports("fma")},
      {"sse4.2", __builtin_cpu_supports("sse4.2")},
  };
  const auto found = features.find(name);
  return found != features.end() && found->second;
}

InstructionSet hostInstructionSet() {
  const auto hasAll = [](std::initializer_list<std::string_view> names) {
    return std::ranges::all_of(names, hostHasFeature);
  };
  if (!hasAll({"avx2", "f16c", "fma"}))
    return InstructionSet::Baseline;
  return hasAll({"avx512f", "avx512dq", "avx512bw", "avx512vl"}) ? InstructionSet::Avx512
                                                                 : InstructionSet::Avx2;
}

const Kernels &kernelsFor(InstructionSet instructions) {
  if (instructions == InstructionSet::Avx512)
    return avx512::kKernels;
  return instructions == InstructionSet::Avx2 ? avx2::kKernels : baseline::kKernels;
}

} // namespace dtc::runtime
