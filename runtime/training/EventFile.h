// TensorBoard's event files: TFRecord frames around `tensorflow.Event` protocol buffers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace dtc::runtime::events {

/// Those that dtc wrote in `folder`, oldest first.
std::vector<std::filesystem::path> listFiles(const std::filesystem::path &folder);
/// A name that sorts after those, as TensorBoard requires.
std::filesystem::path nameNextFile(const std::filesystem::path &folder);

/// The records that open a file. They make a running TensorBoard forget `firstStep` and later ones.
void appendOpening(std::string &records, std::int64_t firstStep);
void appendScalar(std::string &summary, std::string_view tag, float value);
/// `time` is in seconds since 1970.
void appendSummary(std::string &records, std::int64_t step, double time, std::string_view summary);
/// Fills in the checksums. They are most of the work, so the functions above leave them blank.
void seal(std::string &records);

/// Cuts a file back to its whole records up to that of `step`.
void dropAfter(std::int64_t step, const std::filesystem::path &path);

} // namespace dtc::runtime::events
