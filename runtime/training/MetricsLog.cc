#include "runtime/training/MetricsLog.h"

#include <fcntl.h>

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

void MetricsLine::add(std::string_view key, double value) {
  Digits digits;
  addField(key, std::isfinite(value) ? print(value, digits) : "null");
}

void MetricsLine::add(std::string_view key, std::int64_t value) {
  Digits digits;
  addField(key, print(value, digits));
}

void MetricsLine::addField(std::string_view key, std::string_view value) {
  text.append(text.empty() ? "\"" : ", \"").append(key).append("\": ").append(value);
}

MetricsLog::MetricsLog(std::filesystem::path path)
    : path(std::move(path)),
      file(::open(this->path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file)
    throwSystemError(this->path, "open");
  writer = std::jthread([this](const std::stop_token &stop) { writeUntilStopped(stop); });
}

void MetricsLog::append(const MetricsLine &line) {
  const std::scoped_lock lock(mutex);
  if (failure)
    std::rethrow_exception(failure);
  pending.append("{").append(line.text).append("}\n");
}

void MetricsLog::close() {
  writer.request_stop();
  writer.join();
  if (failure)
    std::rethrow_exception(failure);
}

void MetricsLog::writeUntilStopped(const std::stop_token &stop) {
  std::string lines;
  try {
    for (bool isLast = false; !isLast; lines.clear()) {
      {
        std::unique_lock lock(mutex);
        isLast =
            stopped.wait_for(lock, stop, kFlushInterval, [&] { return stop.stop_requested(); });
        lines.swap(pending);
      }
      writeAll(file, std::as_bytes(std::span(lines)), path);
    }
  } catch (...) {
    const std::scoped_lock lock(mutex);
    failure = std::current_exception();
  }
}

} // namespace dtc::runtime
