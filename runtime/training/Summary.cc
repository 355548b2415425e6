#include "runtime/training/Summary.h"

#include "runtime/comm/Communicator.h"
#include "runtime/format/Stages.h"

#include <nlohmann/json.hpp>

#include <fstream>

namespace dtc::runtime {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// VmHWM starts afresh at exec, whereas getrusage would count the compiler that ran before it.
OrderedJson peakResidentBytes() {
  constexpr std::string_view kLabel = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(kLabel))
      return std::stoull(line.substr(kLabel.size())) * 1024;
  return nullptr;
}

} // namespace

std::string_view deviceOf(const format::ProgramT &program) {
  return program.target == format::Target::Cuda ? "cuda" : "cpu";
}

std::string gatherSummary(Communicator &communicator, const format::ProgramT &program, int threads,
                          const Totals &totals) {
  const std::string own = OrderedJson{
      {"rank", communicator.rank()},
      {"replica", coordinateOf(program.mesh, communicator.rank(), format::Axis::Data)},
      {"stage", format::stageOf(program.mesh, communicator.rank())},
      {"threads", threads},
      {"planned_bytes", format::stageOf(program, communicator.rank()).arena_bytes},
      {"peak_rss_bytes",
       peakResidentBytes()}}.dump();
  const auto ranks = communicator.gather(std::as_bytes(std::span(own)));
  if (communicator.rank() != 0)
    return {};

  OrderedJson summary = {{"version", 1},
                         {"device", deviceOf(program)},
                         {"steps", totals.step},
                         {"compile_seconds", program.compile_seconds},
                         {"train_seconds", totals.trainSeconds},
                         {"save_seconds", totals.saveSeconds}};
  for (const std::vector<std::byte> &rank : ranks)
    summary["ranks"].push_back(OrderedJson::parse(
        std::string_view(reinterpret_cast<const char *>(rank.data()), rank.size())));
  return summary.dump(2) + '\n';
}

} // namespace dtc::runtime
