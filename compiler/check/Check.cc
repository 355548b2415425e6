#include "compiler/check/Check.h"

#include "compiler/check/Blame.h"
#include "compiler/plan/Figures.h"
#include "dtc/Error.h"

#include <format>
#include <ostream>

namespace dtc::compiler {
namespace {

using runtime::Findings;
using runtime::ValueKind;
using Witness = Difference::Witness;

constexpr int kMostTwins = 8;
/// In floating-point operations a step: minutes on a few cores.
constexpr double kLongWork = 1e13;

/// Writes the report if nothing differs.
std::optional<Difference> compare(const Bench &bench, std::ostream &report) {
  const CheckOptions &options = bench.options();
  options.onProgress(std::format("taking {} on {}", counted(options.steps, "step"),
                                 counted(bench.plainProgram().ranks(), "rank")));
  const Recording recording = bench.record(bench.jobSettings(), Probes::Gradients);
  options.onProgress("repeating them in the serial run");
  const Findings findings = bench.followSerially(recording, Probes::Gradients, 0, kMostTwins);
  if (auto difference = firstDifference(recording, findings, Witness::SerialRun))
    return difference;
  if (std::ssize(findings.overflows) == options.steps)
    throw InputError("every step overflowed, so no gradient could be compared. Check with a lower "
                     "strategy.amp.init_loss_scaling");

  options.onProgress("repeating them in the very program that trains");
  if (auto difference =
          firstDifference(recording, bench.followPlainly(recording), Witness::PlainProgram))
    return difference;
  report << describeAgreement(recording, findings, bench);
  return std::nullopt;
}

/// For a loss that differs. These probes change much of the program, and so may find nothing.
std::optional<Difference> findActivation(const Bench &bench, int step) {
  bench.options().onProgress("the loss differs; measuring each activation");
  try {
    const Recording recording = bench.record(bench.jobSettings(), Probes::Activations, step);
    const auto first = firstDifference(
        recording, bench.followSerially(recording, Probes::Activations, step, kMostTwins),
        Witness::SerialRun);
    return first && first->value.kind == ValueKind::Activation ? first : std::nullopt;
  } catch (const Error &error) {
    bench.options().onProgress(std::format("that does not run: {}", error.what()));
    return std::nullopt;
  }
}

} // namespace

bool check(const Job &job, const CheckOptions &options, std::ostream &report) {
  options.onProgress("compiling the job and its serial run");
  const Bench bench(job, options);
  if (bench.sources().work() > kLongWork && options.compile.device == DeviceKind::Cpu)
    options.onProgress(
        std::format("a step has {:.1e} operations, so this will take long; a smaller "
                    "train.batch_size checks the same layout",
                    bench.sources().work()));
  const std::optional<Difference> difference = compare(bench, report);
  if (!difference)
    return true;

  std::optional<Difference> earlier;
  if (difference->value.kind == ValueKind::Loss && difference->witness != Witness::PlainProgram)
    earlier = findActivation(bench, difference->comparison.moment);
  if (earlier) {
    earlier->others = difference->others;
    earlier->others.insert(earlier->others.begin(), difference->value);
  }
  // The verdict does not wait for the search.
  report << describeDifference(earlier.value_or(*difference), bench) << std::flush;
  report << findGuiltyPass(bench, *difference);
  return false;
}

} // namespace dtc::compiler
