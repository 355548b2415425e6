#include "compiler/check/Report.h"

#include "compiler/check/Blame.h"
#include "compiler/plan/Figures.h"
#include "runtime/state/Pieces.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

namespace dtc::compiler {
namespace {

using runtime::Comparison;
using runtime::Findings;
using runtime::TracedValue;
using runtime::ValueKind;
using Witness = Difference::Witness;

std::string nameOf(const TracedValue &value) {
  switch (value.kind) {
  case ValueKind::Activation:
    return "an activation's norm";
  case ValueKind::Gradient:
    return std::format("gradient of '{}'",
                       value.name.substr(0, value.name.size() - runtime::kGradientSuffix.size()));
  case ValueKind::State:
    return std::format("state '{}'", value.name);
  case ValueKind::Evaluation:
    return "evaluation's " + value.name;
  default:
    return value.name;
  }
}

std::string nameOfMoment(int moment, int steps) {
  if (moment == 0)
    return "start-up";
  return moment <= steps ? std::format("step {}", moment) : "the end of training";
}

Shape indexOf(std::int64_t element, const Shape &shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    index[axis] = element % shape[axis];
  return index;
}

int findHolder(const format::ProgramT &program, const TracedValue &value, std::int64_t element,
               int replica) {
  const runtime::Box place{indexOf(element, value.shape), Shape(value.shape.size(), 1)};
  for (const runtime::PlacedState &placed : runtime::placeStates(program))
    if (value.isInState() && placed.state->name == value.name)
      for (const runtime::Holder &holder : placed.holders)
        for (const runtime::Block &block :
             runtime::blocksOf(*placed.state, program.mesh, holder.rank))
          if (holder.replica == replica % placed.replicas && intersect(block.whole, place))
            return holder.rank;
  return 0;
}

/// Whether the rounding that is allowed is as large as the value.
bool isNoise(const Comparison &comparison) {
  return comparison.allowed.euclidean / comparison.distance.size.euclidean >= 1;
}

std::string describeSize(const Difference &difference) {
  if (difference.witness == Witness::Copy)
    return "ranks that hold the same element must have the same bits";
  const runtime::Distance &distance = difference.comparison.distance;
  if (!std::isfinite(distance.difference.largest))
    return "one of them is not finite";
  if (difference.comparison.allowed.largest == 0)
    return "rounding cannot change this value";
  return std::format("{:.2g} of the value's size, which is {:.3g} times what rounding explains",
                     distance.relative(), difference.comparison.excess());
}

std::string listOthers(const std::vector<TracedValue> &others) {
  constexpr std::size_t kMostNamed = 2;
  std::string text;
  for (std::size_t index = 0; index < std::min(others.size(), kMostNamed); ++index)
    text += (index > 0 ? ", " : "") + nameOf(others[index]);
  if (others.size() > kMostNamed)
    text += std::format(" and {} more", others.size() - kMostNamed);
  return text;
}

/// It gives no share of the tolerance, which is measured only until it explains the difference.
std::string describeCloseness(const Recording &recording, const Findings &findings,
                              std::initializer_list<ValueKind> kinds) {
  bool differs = false;
  const Comparison *furthest = nullptr;
  for (const Comparison &comparison : findings.comparisons) {
    if (std::ranges::count(kinds, recording.valueOf(comparison).kind) == 0 ||
        comparison.excess() == 0)
      continue;
    differs = true;
    if (!isNoise(comparison) &&
        (furthest == nullptr || comparison.distance.relative() > furthest->distance.relative()))
      furthest = &comparison;
  }
  if (furthest == nullptr)
    return differs ? "within rounding" : "identical";
  return std::format("within rounding; the furthest is {}, by {:.2g} of its size at {}",
                     nameOf(recording.valueOf(*furthest)), furthest->distance.relative(),
                     nameOfMoment(furthest->moment, recording.trial.layout.steps));
}

std::vector<std::string> findBlindSpots(const Recording &recording, const Findings &findings,
                                        const Bench &bench) {
  const PipelineSettings &job = bench.jobSettings();
  const int steps = recording.trial.layout.steps;
  std::vector<std::string> notes;
  if (rewritesOf(job, bench.serialSettings()).empty())
    notes.emplace_back("the job is its own serial run, so this shows only that it is repeatable");
  if (bench.serialSettings().replicas > 1)
    notes.push_back(std::format("{} depends on the replicas, so the serial run has all {} too",
                                job.dgc ? "dgc" : "localsgd", job.replicas));
  if (job.dgc && job.dgc->rampupBeginStep >= steps)
    notes.emplace_back("dgc had not begun to compress; --set strategy.dgc.rampup_begin_step=1 "
                       "checks that too");
  for (const int step : findings.overflows)
    notes.push_back(std::format("step {} overflowed, so its gradients were not compared", step));

  std::set<std::size_t> seen;
  std::vector<TracedValue> noisy;
  for (const Comparison &comparison : findings.comparisons)
    if (isNoise(comparison) && seen.insert(comparison.value).second)
      noisy.push_back(recording.valueOf(comparison));
  if (!noisy.empty())
    notes.push_back("no larger than rounding, as a gradient that is really zero is: " +
                    listOthers(noisy));
  return notes;
}

} // namespace

std::optional<Difference> firstDifference(const Recording &recording, const Findings &findings,
                                          Witness witness) {
  Findings all = findings;
  all.merge(recording.copies);
  const Comparison *first = all.firstFailure();
  if (first == nullptr)
    return std::nullopt;
  const Comparison *found = findings.firstFailure();
  const bool isCopy =
      found == nullptr || found->moment != first->moment || found->value != first->value;
  const format::ProgramT &program = recording.program.contents();
  // A serial run's ranks are its replicas.
  const int replica = !isCopy && witness == Witness::SerialRun
                          ? first->rank
                          : first->rank / (program.mesh.tensor() * program.mesh.pipeline());
  Difference difference{
      .witness = isCopy ? Witness::Copy : witness,
      .value = recording.valueOf(*first),
      .comparison = *first,
      .holder = findHolder(program, recording.valueOf(*first), first->distance.element, replica)};
  std::set<std::size_t> seen = {first->value};
  for (const Comparison &other : all.comparisons)
    if (other.moment == first->moment && other.fails() && seen.insert(other.value).second)
      difference.others.push_back(recording.valueOf(other));
  return difference;
}

std::string reportLine(std::string_view label, std::string_view text) {
  return std::format("  {:<12}{}\n", label, text);
}

std::string describeDifference(const Difference &difference, const Bench &bench) {
  const auto &[witness, value, comparison, holder, others] = difference;
  std::string what = nameOf(value);
  if (!value.shape.empty())
    what += ", element " + toString(indexOf(comparison.distance.element, value.shape));
  if (const auto &amp = bench.jobSettings().amp;
      value.kind == ValueKind::Gradient && amp && amp->dtype == "float16")
    what += ", times the loss scale";
  const std::string whose =
      witness == Witness::SerialRun
          ? "in the serial run"
          : std::format("on rank {}{}", comparison.rank,
                        witness == Witness::PlainProgram ? " without the check's probes" : "");
  return std::format("The job differs from its serial run at {}.\n",
                     nameOfMoment(comparison.moment, bench.options().steps)) +
         reportLine("first in", what) +
         reportLine("values",
                    std::format("{:.9g} on rank {}, but {:.9g} {}", comparison.distance.recorded,
                                holder, comparison.distance.own, whose)) +
         reportLine("off by", describeSize(difference)) +
         reportLine("source", bench.sources().placeOf(value)) +
         (others.empty() ? "" : reportLine("then in", listOthers(others)));
}

std::string describeAgreement(const Recording &recording, const Findings &findings,
                              const Bench &bench) {
  const auto closeness = [&](std::initializer_list<ValueKind> kinds) {
    return describeCloseness(recording, findings, kinds);
  };
  std::string text = std::format("The job agrees with its serial run, over {} on {}.\n",
                                 counted(recording.trial.layout.steps, "step"),
                                 counted(recording.program.ranks(), "rank")) +
                     reportLine("losses", closeness({ValueKind::Loss, ValueKind::Evaluation})) +
                     reportLine("gradients", closeness({ValueKind::Gradient})) +
                     reportLine("updates", closeness({ValueKind::UpdateMetric, ValueKind::State}));
  for (const std::string &note : findBlindSpots(recording, findings, bench))
    text += reportLine("note", note);
  return text;
}

} // namespace dtc::compiler
