// Where random keys come from. Each use of the job's seed has a stream of its own.
#pragma once

#include "runtime/format/Random.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/xxhash.h"

namespace dtc {

/// The parent of the keys that the model's ops use in each step.
inline int64_t trainingKey(uint64_t seed) {
  return static_cast<int64_t>(random::deriveKey(seed, 0));
}

/// Depends on the name, so adding a parameter leaves the others' initial values alone.
inline int64_t initialValueKey(uint64_t seed, llvm::StringRef state) {
  return static_cast<int64_t>(
      random::deriveKey(random::deriveKey(seed, 1), llvm::xxh3_64bits(state)));
}

} // namespace dtc
