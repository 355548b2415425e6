#pragma once

#include "runtime/cuda/kernels/Basics.cuh"
#include "runtime/format/Random.h"

namespace dtc::runtime::gpu {

/// One query head of one sequence.
struct Head {
  /// In elements.
  DTC_DEVICE int64_t queryOffset(const HeadsParameter &heads) const {
    return sequence * heads.batchStride + head * heads.headStride;
  }
  DTC_DEVICE int64_t keyOffset(const HeadsParameter &heads) const {
    return sequence * heads.batchStride + head / p.groupSize * heads.headStride;
  }

  /// This head's part of `logSumExp` or `deltas`.
  DTC_DEVICE float *perQuery(Address values) const {
    return at<float>(values) + (int64_t{sequence} * p.heads + head) * p.queries;
  }

  DTC_DEVICE uint64_t lineKey(int query) const {
    if (p.dropout == 0)
      return 0;
    const int64_t line = ((p.firstSequence + sequence) * p.allHeads + head) * p.queries + query;
    return random::deriveKey(*at<uint64_t>(p.randomKey), line);
  }

  const AttentionParameter &p;
  int sequence;
  int head;
};

DTC_DEVICE bool isKept(const AttentionParameter &p, uint64_t lineKey, int key) {
  return random::uniform(lineKey, key) >= p.dropout;
}

DTC_DEVICE bool isSeen(const AttentionParameter &p, int query, int key) {
  return key < p.keys && (!p.causal || key <= query);
}

/// One past the last key that the queries before `queryEnd` see.
DTC_DEVICE int keyEnd(const AttentionParameter &p, int queryEnd) {
  return p.causal ? min(p.keys, queryEnd) : p.keys;
}

} // namespace dtc::runtime::gpu
