#include "runtime/training/EventFile.h"

#include "runtime/io/File.h"
#include "runtime/io/MappedFile.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cstring>
#include <format>
#include <optional>

namespace fs = std::filesystem;

namespace dtc::runtime::events {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kNamePrefix = "events.out.tfevents.";
constexpr std::string_view kNameSuffix = ".dtc";

/// A record is a length, its checksum, an event of that length, and the event's checksum.
constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::size_t kChecksumBytes = sizeof(std::uint32_t);
constexpr std::size_t kHeaderBytes = kLengthBytes + kChecksumBytes;

enum class Wire : std::uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

constexpr char field(int number, Wire wire) {
  return static_cast<char>((number << 3) | static_cast<int>(wire));
}

// The fields of Event, SessionLog, Summary and Summary.Value that dtc writes.
constexpr char kWallTime = field(1, Wire::Fixed64);
constexpr char kStep = field(2, Wire::Varint);
constexpr char kFileVersion = field(3, Wire::Bytes);
constexpr char kSummary = field(5, Wire::Bytes);
constexpr char kSessionLog = field(7, Wire::Bytes);
constexpr char kStatus = field(1, Wire::Varint);
constexpr char kValue = field(1, Wire::Bytes);
constexpr char kTag = field(1, Wire::Bytes);
constexpr char kSimpleValue = field(2, Wire::Fixed32);
constexpr char kStatusStart = 1;

/// Each of dtc's events starts with its time and then its step.
constexpr std::size_t kStepOffset = 1 + sizeof(double) + 1;

constexpr std::array<std::uint32_t, 256> kCrc32cTable = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit)
      table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) * 0x82f63b78);
  }
  return table;
}();

/// CRC-32C, masked as TFRecord has it.
std::uint32_t checksumOf(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes)
    crc = (crc >> 8) ^ kCrc32cTable[(crc ^ static_cast<std::uint8_t>(byte)) & 0xff];
  return std::rotr(~crc, 15) + 0xa282ead8;
}

template <typename Number>
Number load(const char *place) {
  Number value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

void store(char *place, auto value) { std::memcpy(place, &value, sizeof value); }

void appendFixed(std::string &bytes, char key, auto value) {
  bytes += key;
  bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
}

void appendVarint(std::string &bytes, char key, std::uint64_t value) {
  bytes += key;
  for (; value >= 0x80; value >>= 7)
    bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

std::size_t varintBytes(std::uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

void appendBytes(std::string &bytes, char key, std::string_view value) {
  appendVarint(bytes, key, value.size());
  bytes += value;
}

void appendRecord(std::string &records, std::int64_t step, double time, char key,
                  std::string_view contents) {
  const std::size_t start = records.size();
  records.append(kHeaderBytes, '\0');
  appendFixed(records, kWallTime, time);
  appendVarint(records, kStep, step);
  appendBytes(records, key, contents);
  store(&records[start], std::uint64_t{records.size() - start - kHeaderBytes});
  records.append(kChecksumBytes, '\0');
}

/// The event of the first record, unless that is cut short or damaged.
std::optional<std::string_view> firstEvent(std::string_view records) {
  if (records.size() < kHeaderBytes + kChecksumBytes)
    return std::nullopt;
  const auto length = load<std::uint64_t>(&records.front());
  if (length <= kStepOffset || length > records.size() - kHeaderBytes - kChecksumBytes)
    return std::nullopt;
  const std::string_view event = records.substr(kHeaderBytes, length);
  if (load<std::uint32_t>(&records[kHeaderBytes + length]) != checksumOf(event))
    return std::nullopt;
  return event;
}

std::int64_t stepOf(std::string_view event) {
  std::uint64_t step = 0;
  for (std::size_t at = kStepOffset, shift = 0; at < event.size() && shift < 64; ++at, shift += 7) {
    const std::uint64_t byte = static_cast<std::uint8_t>(event[at]);
    step |= (byte & 0x7f) << shift;
    if (byte < 0x80)
      break;
  }
  return static_cast<std::int64_t>(step);
}

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

} // namespace

std::vector<fs::path> listFiles(const fs::path &folder) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
    if (const std::string name = entry.path().filename();
        name.starts_with(kNamePrefix) && name.ends_with(kNameSuffix))
      files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

/// The time alone would not do: a job may resume within a second, or on a host with another clock.
fs::path nameNextFile(const fs::path &folder) {
  auto stamp = static_cast<std::uint64_t>(now());
  for (const fs::path &file : listFiles(folder)) {
    const std::string name = file.filename();
    std::uint64_t taken = 0;
    std::from_chars(name.data() + kNamePrefix.size(), name.data() + name.size(), taken);
    stamp = std::max(stamp, taken + 1);
  }
  return folder / std::format("{}{:010}{}", kNamePrefix, stamp, kNameSuffix);
}

void appendOpening(std::string &records, std::int64_t firstStep) {
  appendRecord(records, 0, now(), kFileVersion, "brain.Event:2");
  appendRecord(records, firstStep, now(), kSessionLog, std::string{kStatus, kStatusStart});
}

void appendScalar(std::string &summary, std::string_view tag, float value) {
  appendVarint(summary, kValue, 1 + varintBytes(tag.size()) + tag.size() + 1 + sizeof value);
  appendBytes(summary, kTag, tag);
  appendFixed(summary, kSimpleValue, value);
}

void appendSummary(std::string &records, std::int64_t step, double time, std::string_view summary) {
  appendRecord(records, step, time, kSummary, summary);
}

void seal(std::string &records) {
  for (char *record = records.data(); record != records.data() + records.size();) {
    const auto length = load<std::uint64_t>(record);
    char *event = record + kHeaderBytes;
    store(record + kLengthBytes, checksumOf({record, kLengthBytes}));
    store(event + length, checksumOf({event, length}));
    record = event + length + kChecksumBytes;
  }
}

void dropAfter(std::int64_t step, const fs::path &path) {
  const MappedFile file(path);
  std::string_view dropped = file.text();
  for (auto event = firstEvent(dropped); event && stepOf(*event) <= step;
       event = firstEvent(dropped))
    dropped.remove_prefix(kHeaderBytes + event->size() + kChecksumBytes);
  const auto kept = static_cast<off_t>(file.text().size() - dropped.size());
  if (!dropped.empty() && ::truncate(path.c_str(), kept) != 0)
    throwSystemError(path, "write");
}

} // namespace dtc::runtime::events
