#include "passes/pipeline/Balance.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <numeric>

namespace dtc::pipeline {
namespace {

/// Enough to reach a double's precision.
constexpr int kBisections = 64;

/// `sums` holds the cost of all that comes before each position, and then the total.
class Row {
public:
  explicit Row(llvm::ArrayRef<double> costs) : sums(costs.size() + 1) {
    std::partial_sum(costs.begin(), costs.end(), sums.begin() + 1);
  }

  int64_t size() const { return std::ssize(sums) - 1; }
  double cost(int64_t begin, int64_t end) const { return sums[end] - sums[begin]; }

  /// For each position, the fewest runs within the limit that cover the rest. It is more than
  /// `size()` where there are none.
  std::vector<int64_t> fewestRuns(double limit) const {
    std::vector<int64_t> fewest(sums.size());
    int64_t end = size();
    for (const int64_t begin : llvm::reverse(llvm::seq(size()))) {
      while (cost(begin, end) > limit)
        --end;
      fewest[begin] = 1 + (end > begin ? fewest[end] : size());
    }
    return fewest;
  }

  double leastLimit(int64_t parts) const {
    double low = 0;
    double high = cost(0, size());
    for (int round = 0; round < kBisections; ++round) {
      const double middle = std::midpoint(low, high);
      (fewestRuns(middle).front() <= parts ? high : low) = middle;
    }
    return high;
  }

private:
  std::vector<double> sums;
};

} // namespace

std::vector<int64_t> balance(llvm::ArrayRef<double> costs, int64_t parts) {
  const Row row(costs);
  const double limit = row.leastLimit(parts);
  const std::vector<int64_t> fewest = row.fewestRuns(limit);

  // Of the ends that keep all runs within the limit, each takes that nearest to an even share.
  std::vector<int64_t> runs;
  for (const int64_t part : llvm::seq(parts)) {
    const int64_t begin = std::ssize(runs);
    const int64_t later = parts - 1 - part;
    const double share = row.cost(begin, row.size()) / static_cast<double>(later + 1);
    const auto miss = [&](int64_t end) { return std::abs(row.cost(begin, end) - share); };
    int64_t end = begin + 1;
    while (fewest[end] > later || (end + later < row.size() && row.cost(begin, end + 1) <= limit &&
                                   miss(end + 1) < miss(end)))
      ++end;
    runs.resize(end, part);
  }
  return runs;
}

} // namespace dtc::pipeline
