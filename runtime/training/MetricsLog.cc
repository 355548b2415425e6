#include "runtime/training/MetricsLog.h"

#include "runtime/io/Json.h"
#include "runtime/training/EventFile.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cmath>

namespace dtc::runtime {
namespace {

using Digits = std::array<char, 32>;

template <typename Number>
std::string_view print(Number value, Digits &digits) {
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

} // namespace

void MetricsLine::reset(std::int64_t step, double time) {
  this->step = step;
  this->time = time;
  fields.clear();
  summary.clear();
}

void MetricsLine::add(std::string_view key, double value) {
  Digits digits;
  addField(key, std::isfinite(value) ? print(value, digits) : "null", static_cast<float>(value));
}

void MetricsLine::add(std::string_view key, std::int64_t value) {
  Digits digits;
  addField(key, print(value, digits), static_cast<float>(value));
}

void MetricsLine::add(std::string_view key, bool value) {
  addField(key, value ? "true" : "false", value ? 1 : 0);
}

void MetricsLine::addField(std::string_view key, std::string_view json, float scalar) {
  fields.append(", \"").append(key).append("\": ").append(json);
  events::appendScalar(summary, key, scalar);
}

MetricsLog::Stream::Stream(std::filesystem::path path)
    : path(std::move(path)),
      file(::open(this->path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file)
    throwSystemError(this->path, "open");
}

MetricsLog::MetricsLog(std::filesystem::path linesPath, std::filesystem::path eventsPath,
                       std::int64_t firstStep)
    : lines(std::move(linesPath)), records(std::move(eventsPath)) {
  events::appendOpening(records.pending, firstStep);
  writer = std::jthread([this](const std::stop_token &stop) { writeUntilStopped(stop); });
}

void MetricsLog::append(const MetricsLine &line) {
  const std::scoped_lock lock(mutex);
  if (failure)
    std::rethrow_exception(failure);
  Digits digits;
  lines.pending.append("{\"step\": ").append(print(line.step, digits)).append(line.fields);
  lines.pending.append(", \"time\": ").append(print(line.time, digits)).append("}\n");
  events::appendSummary(records.pending, line.step, line.time, line.summary);
}

void MetricsLog::close() {
  writer.request_stop();
  writer.join();
  if (failure)
    std::rethrow_exception(failure);
}

void MetricsLog::sync() {
  writePending();
  for (const Stream *stream : {&lines, &records})
    if (::fdatasync(stream->file.get()) != 0 && errno != EINVAL)
      throwSystemError(stream->path, "write");
}

void MetricsLog::writePending() {
  const std::scoped_lock turn(writing);
  {
    const std::scoped_lock lock(mutex);
    if (failure)
      std::rethrow_exception(failure);
    for (Stream *stream : {&lines, &records}) {
      stream->outgoing.clear();
      stream->outgoing.swap(stream->pending);
    }
  }
  events::seal(records.outgoing);
  for (const Stream *stream : {&lines, &records})
    writeAll(stream->file, std::as_bytes(std::span(stream->outgoing)), stream->path);
}

void MetricsLog::writeUntilStopped(const std::stop_token &stop) {
  try {
    for (bool isLast = false; !isLast; writePending()) {
      std::unique_lock lock(mutex);
      isLast = stopped.wait_for(lock, stop, kFlushInterval, [&] { return stop.stop_requested(); });
    }
  } catch (...) {
    const std::scoped_lock lock(mutex);
    failure = std::current_exception();
  }
}

void dropLinesAfter(std::int64_t step, const std::filesystem::path &path) {
  const MappedFile file(path);
  // With no newline, the position wraps round to 0.
  const auto wholeLines = [](std::string_view text) {
    return text.substr(0, text.rfind('\n') + 1);
  };
  std::string_view kept = wholeLines(file.text());
  while (!kept.empty()) {
    const std::string_view before = wholeLines(kept.substr(0, kept.size() - 1));
    const Json line = Json::parse(kept.substr(before.size()), nullptr, /*allow_exceptions=*/false);
    if (line.contains("step") && line["step"].is_number() && line["step"] <= step)
      break;
    kept = before;
  }
  if (kept.size() < file.text().size() &&
      ::truncate(path.c_str(), static_cast<off_t>(kept.size())) != 0)
    throwSystemError(path, "write");
}

} // namespace dtc::runtime
