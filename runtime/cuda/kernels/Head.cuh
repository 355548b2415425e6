#pragma once

#include "runtime/cuda/kernels/Basics.cuh"
#include "runtime/format/Random.h"

#include <cfloat>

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

  /// scale * product + mask, and -inf past the end of either length.
  DTC_DEVICE float maskedScore(float product, int query, int key) const {
    const float *line =
        at<float>(p.mask.address) + queryOffset(p.mask) + query * p.mask.positionStride;
    return fmaf(product, p.scale, query < p.queries && key < p.keys ? line[key] : -INFINITY);
  }

  DTC_DEVICE float score(float product, int query, int key) const {
    return p.masked ? maskedScore(product, query, key) : product * p.scale;
  }

  const AttentionParameter &p;
  int sequence;
  int head;
};

/// Where a running maximum starts. It is finite, since a query may see none of a tile's keys.
inline constexpr float kLowestScore = -FLT_MAX;

/// What the forward pass ends with for a query. One that saw no key gets zeros.
struct Softmax {
  DTC_DEVICE float logSumExp() const { return total == 0 ? 0 : maximum + logf(total); }
  DTC_DEVICE float outputFactor(const AttentionParameter &p) const {
    return total == 0 ? 0 : p.keptScale / total;
  }

  float maximum;
  float total;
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
