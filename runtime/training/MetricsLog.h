#pragma once

#include "runtime/io/File.h"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string>
#include <thread>

namespace dtc::runtime {

/// One step's metrics, as a line of metrics.jsonl and as TensorBoard's scalars.
class MetricsLine {
public:
  /// Starts anew. `time` is in seconds since 1970.
  void reset(std::int64_t step, double time);
  /// Writes the shortest digits that parse back to `value`, or null if it is not finite. Keys must
  /// need no escaping.
  void add(std::string_view key, double value);
  void add(std::string_view key, std::int64_t value);
  void add(std::string_view key, bool value);

private:
  friend class MetricsLog;
  void addField(std::string_view key, std::string_view json, float scalar);

  std::int64_t step = 0;
  double time = 0;
  std::string fields;
  std::string summary;
};

/// Appends lines to metrics.jsonl and to an event file, from a thread of its own. A fast step then
/// makes no system call, and a slow one holds back none of the lines before it.
class MetricsLog {
public:
  static constexpr std::chrono::milliseconds kFlushInterval{100};

  MetricsLog(std::filesystem::path linesPath, std::filesystem::path eventsPath,
             std::int64_t firstStep);

  /// These throw Error if an earlier write has failed.
  void append(const MetricsLine &line);
  /// Returns once every line so far is on disk.
  void sync();
  /// Returns once every line is written. The destructor does the same, but cannot report failure.
  void close();

private:
  struct Stream {
    explicit Stream(std::filesystem::path path);

    std::filesystem::path path;
    Descriptor file;
    /// Guarded by `mutex`.
    std::string pending;
    /// Guarded by `writing`.
    std::string outgoing;
  };

  void writeUntilStopped(const std::stop_token &stop);
  void writePending();

  Stream lines;
  Stream records;
  /// Held while writing, and taken before `mutex`.
  std::mutex writing;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::exception_ptr failure;
  /// Last, so that it is joined before the rest is destroyed.
  std::jthread writer;
};

/// Cuts a log back to its whole lines up to that of `step`.
void dropLinesAfter(std::int64_t step, const std::filesystem::path &path);

} // namespace dtc::runtime
