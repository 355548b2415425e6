#pragma once

#include "runtime/data/Data.h"
#include "runtime/executor/Session.h"
#include "runtime/training/MetricsLog.h"
#include "runtime/training/Progress.h"
#include "runtime/training/RunFolder.h"
#include "runtime/training/Training.h"

#include <optional>

namespace dtc::runtime {

struct StepRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::int64_t rows = 0;
  std::uint64_t bytesSent = 0;
  const Outputs &outputs;
  Progress::Clock::time_point begin;
  Progress::Clock::time_point end;
  std::optional<float> evalLoss;
};

/// What rank 0 tells of a run: the metrics files, and the lines on standard error.
class Reporter {
public:
  /// Announces the run, which has `stepsTaken` behind it.
  Reporter(const Session &session, const Data &data, const RunFolder &folder,
           const TrainingOptions &options, std::int64_t stepsTaken, std::int64_t lastStep);

  void record(const StepRecord &record);
  void note(std::string_view text) { progress.note(text); }
  /// Returns once the records so far are on disk.
  void sync();
  /// Call it after the last record. Throws Error if any could not be written.
  void close();
  /// Says where the results are. `checkpoint` is empty if there is none.
  void conclude(std::int64_t step, double seconds, const std::filesystem::path &checkpoint);

private:
  void announce(const Data &data, const std::string &device, int threads);
  void useLog(const auto &action) const;
  void writeLine(const StepRecord &record);

  const format::ProgramT &program;
  const RunFolder &folder;
  std::int64_t lastStep;
  bool countsTokens;
  std::int64_t recordedSteps = 0;
  std::int64_t skippedSteps = 0;
  MetricsLog log;
  MetricsLine line;
  Progress progress;
};

} // namespace dtc::runtime
