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

/// One line of metrics.jsonl. Keys must need no escaping.
class MetricsLine {
public:
  void clear() { text.clear(); }
  /// Writes the shortest digits that parse back to `value`, or null if it is not finite.
  void add(std::string_view key, double value);
  void add(std::string_view key, std::int64_t value);
  void add(std::string_view key, bool value) { addField(key, value ? "true" : "false"); }

private:
  friend class MetricsLog;
  void addField(std::string_view key, std::string_view value);

  std::string text;
};

/// Appends lines to a file from a thread of its own. A fast step then makes no system call, and a
/// slow one holds back none of the lines before it.
class MetricsLog {
public:
  static constexpr std::chrono::milliseconds kFlushInterval{100};

  explicit MetricsLog(std::filesystem::path path);

  /// These throw Error if an earlier write has failed.
  void append(const MetricsLine &line);
  /// Returns once every line so far is on disk.
  void sync();
  /// Returns once every line is written. The destructor does the same, but cannot report failure.
  void close();

private:
  void writeUntilStopped(const std::stop_token &stop);
  void writePending();

  std::filesystem::path path;
  Descriptor file;
  /// Held while writing, and taken before `mutex`.
  std::mutex writing;
  std::string lines;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::string pending;
  std::exception_ptr failure;
  /// Last, so that it is joined before the rest is destroyed.
  std::jthread writer;
};

/// Cuts a log back to its whole lines up to that of `step`.
void dropLinesAfter(std::int64_t step, const std::filesystem::path &path);

} // namespace dtc::runtime
