#include "compiler/search/RankingReport.h"

#include "compiler/job/Schema.h"
#include "compiler/plan/Figures.h"
#include "runtime/format/Footprint.h"

#include <array>
#include <format>
#include <sstream>

namespace dtc::compiler {
namespace {

using enum Candidate::Status;

constexpr int kRankingVersion = 1;
constexpr std::array kStatusNames = {"fits", "estimated", "too_large", "refused"};
constexpr std::size_t kMaxRefusalsShown = 2;

/// The sections that a layout touches, whole, so that they can replace the job's own.
std::string jobTextOf(const Job &job, const JobLayout &layout) {
  std::istringstream lines(withLayout(job, layout).toYaml());
  std::string text;
  bool isWanted = false;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(' '))
      isWanted = line == "train:" || line == "parallel:" || line == "strategy:";
    if (isWanted)
      text += line + '\n';
  }
  return text;
}

Table tableOf(const Ranking &ranking) {
  Table table = {.header = {"data", "tensor", "pipeline", "schedule", "ZeRO", "micro-batches",
                            "recompute", "step", "MFU", "bubble", "memory", ""},
                 .wordColumns = {3, 11}};
  for (const Candidate &candidate : ranking.candidates) {
    if (!candidate.isPlayed)
      continue;
    const JobLayout &layout = candidate.layout;
    table.rows.push_back(
        {std::to_string(layout.data),
         std::format("{}{}", layout.tensor, layout.sequence && layout.tensor > 1 ? "+seq" : ""),
         std::to_string(layout.pipeline), layout.pipeline > 1 ? describeSchedule(layout) : "-",
         layout.zeroStage > 0 ? std::to_string(layout.zeroStage) : "-",
         std::format("{} of {}", layout.microBatches(ranking.job.train.batchSize),
                     layout.microBatchSize),
         layout.recompute ? "yes" : "-", formatSeconds(candidate.stepSeconds),
         formatShare(candidate.mfu), formatShare(candidate.bubbleFraction),
         format::formatBytes(static_cast<std::uint64_t>(candidate.bytes)),
         candidate.status == TooLarge ? "too large" : ""});
  }
  return table;
}

std::string summaryOf(const Ranking &ranking) {
  const Candidate &first = ranking.candidates.front();
  std::size_t played = 0;
  std::size_t tooLarge = 0;
  std::size_t slower = 0;
  std::size_t faster = 0;
  std::vector<std::string> refusals;
  for (const Candidate &each : ranking.candidates) {
    if (each.isPlayed)
      ++played;
    else if (each.status == TooLarge)
      ++tooLarge;
    else if (each.status == Estimated)
      ++(each.stepSeconds < first.stepSeconds ? faster : slower);
    else if (refusals.size() < kMaxRefusalsShown)
      refusals.push_back(
          std::format("Refused, as for {}: {}\n", describe(each.layout), each.refusal));
  }
  std::string text =
      std::format("Lowered and played: {}. By estimate only: {} slower, {} too large.\n", played,
                  slower, tooLarge);
  if (faster > 0)
    text += std::format("Another {} may be faster, but were beyond the search's budget; --json "
                        "lists them.\n",
                        faster);
  for (const std::string &refusal : refusals)
    text += refusal;
  for (const KeptSetting &kept : ranking.kept)
    text += std::format("Not searched: {}\n", describe(kept));
  for (const std::string &assumption : first.assumptions)
    text += wrap("Assumed: " + assumption, "");
  for (const std::string &warning : first.warnings)
    text += wrap("Note: " + warning, "");
  return text;
}

Json jsonOf(const Candidate &candidate, const Job &job) {
  const JobLayout &layout = candidate.layout;
  Json entry = {{"status", kStatusNames[static_cast<std::size_t>(candidate.status)]},
                {"played", candidate.isPlayed},
                {"data", layout.data},
                {"tensor", layout.tensor},
                {"pipeline", layout.pipeline},
                {"sequence", layout.sequence},
                {"zero_stage", layout.zeroStage},
                {"micro_batch_size", layout.microBatchSize},
                {"micro_batches", layout.microBatches(job.train.batchSize)},
                {"schedule_mode", layout.pipeline > 1 ? Json(nameOf(layout.schedule)) : Json()},
                {"chunks", layout.chunks},
                {"recompute", layout.recompute},
                {"set", overridesFor(job, layout)}};
  if (candidate.status == Refused) {
    entry["reason"] = candidate.refusal;
    return entry;
  }
  entry["step_seconds"] = candidate.stepSeconds;
  entry["device_bytes"] = static_cast<std::uint64_t>(candidate.bytes);
  entry["available_bytes"] = candidate.memoryLimit;
  entry["estimate"] = {{"step_seconds", candidate.estimate.stepSeconds},
                       {"device_bytes", static_cast<std::uint64_t>(candidate.estimate.bytes)}};
  if (candidate.isPlayed) {
    entry["mfu"] = candidate.mfu;
    entry["bubble_fraction"] = candidate.bubbleFraction;
  }
  return entry;
}

} // namespace

std::string printRanking(const Ranking &ranking, const Cluster &cluster) {
  const Candidate &first = ranking.candidates.front();
  std::string text = wrap(std::format("Predictions for {}, where a rank may use {}", cluster.name,
                                      format::formatBytes(first.memoryLimit)),
                          "");
  if (const Table table = tableOf(ranking); !table.rows.empty())
    text += "\n" + printTable(table);
  text += "\n" + summaryOf(ranking);
  if (first.status == Fits)
    text += "\n# The best layout. These sections replace those of the job file.\n" +
            jobTextOf(ranking.job, first.layout);
  return text;
}

std::string printChoice(const Ranking &ranking, const Cluster &cluster) {
  const Candidate &best = ranking.candidates.front();
  std::string text =
      std::format("layout: {}. It is predicted to take {} a step on {}\n", describe(best.layout),
                  formatSeconds(best.stepSeconds), cluster.name);
  for (const KeptSetting &kept : ranking.kept)
    if (!ranking.job.origins.contains(kept.key))
      text += std::format("  {}\n", describe(kept));
  return text;
}

std::string printRankingAsJson(const Ranking &ranking, const Cluster &cluster) {
  const Candidate &first = ranking.candidates.front();
  Json report = {
      {"version", kRankingVersion}, {"cluster", cluster.name}, {"assumptions", first.assumptions},
      {"warnings", first.warnings}, {"kept", Json::array()},   {"best", nullptr}};
  for (const KeptSetting &kept : ranking.kept)
    report["kept"].push_back({{"key", kept.key}, {"value", kept.value}, {"reason", kept.reason}});
  for (const Candidate &candidate : ranking.candidates)
    report["candidates"].push_back(jsonOf(candidate, ranking.job));
  if (first.status == Fits) {
    report["best"] = report["candidates"].front();
    report["best"]["job_text"] = jobTextOf(ranking.job, first.layout);
  }
  // A path need not be UTF-8.
  return report.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace dtc::compiler
