#include "runtime/io/Safetensors.h"

#include "dtc/Error.h"
#include "runtime/io/Json.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <format>

namespace dtc::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor files are little-endian");

constexpr std::string_view kMetadataKey = "__metadata__";
/// The header follows its own length, and is padded to a multiple of the same size.
constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);

using TypeName = std::pair<DType, std::string_view>;
constexpr auto kTypeNames = std::to_array<TypeName>({
    {DType::Float32, "F32"},
    {DType::Float64, "F64"},
    {DType::Float16, "F16"},
    {DType::BFloat16, "BF16"},
    {DType::Int64, "I64"},
    {DType::Int32, "I32"},
    {DType::Int16, "I16"},
    {DType::Int8, "I8"},
    {DType::UInt64, "U64"},
    {DType::UInt32, "U32"},
    {DType::UInt16, "U16"},
    {DType::UInt8, "U8"},
    {DType::Bool, "BOOL"},
});

std::string_view findHeader(const MappedFile &file) {
  const std::string_view text = file.text();
  if (text.starts_with("version https://git-lfs"))
    file.fail("is a Git LFS pointer; fetch the real file with `git lfs pull`");
  std::uint64_t length = 0;
  if (text.size() <= kLengthBytes || text[kLengthBytes] != '{')
    file.fail(text.empty() ? "is empty" : "is not a safetensors file");
  std::memcpy(&length, text.data(), kLengthBytes);
  if (length > text.size() - kLengthBytes)
    file.fail(std::format("is cut short: it has {} bytes, and its header alone needs {}",
                          text.size(), length));
  return text.substr(kLengthBytes, length);
}

std::span<const std::byte> findBytes(const JsonObject &entry, std::span<const std::byte> payload) {
  const std::vector<std::int64_t> range = entry.counts("data_offsets");
  if (range.size() != 2 || range[0] > range[1])
    entry.fail("needs 'data_offsets' to be a beginning and an end");
  if (std::cmp_greater(range[1], payload.size()))
    entry.fail(std::format("ends at byte {} of the data, but there are only {}: the file is cut "
                           "short",
                           range[1], payload.size()));
  return payload.subspan(range[0], range[1] - range[0]);
}

void checkTiling(const MappedFile &file, std::vector<std::span<const std::byte>> ranges,
                 std::span<const std::byte> payload) {
  std::ranges::sort(ranges, {}, [](auto range) { return std::pair(range.data(), range.size()); });
  ranges.push_back(payload.last(0));
  const std::byte *next = payload.data();
  for (const std::span<const std::byte> range : ranges) {
    if (range.data() < next)
      file.fail(
          std::format("tensors overlap at byte {} of the data", range.data() - payload.data()));
    if (range.data() > next)
      file.fail(std::format("byte {} of the data belongs to no tensor", next - payload.data()));
    next += range.size();
  }
}

} // namespace

std::uint64_t byteSize(DType type, const Shape &shape) {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(elementCount(shape), byteWidth(type), &bytes))
    throw InputError(std::format("a tensor of shape {} is too large", toString(shape)));
  return static_cast<std::uint64_t>(bytes);
}

SafetensorsFile::SafetensorsFile(const std::filesystem::path &path) : mapped(path) {
  const std::string_view headerText = findHeader(mapped);
  const auto payload = mapped.bytes().subspan(kLengthBytes + headerText.size());
  const Json header = parseJson(mapped, headerText);

  std::vector<std::span<const std::byte>> ranges;
  for (const auto &[name, value] : header.items()) {
    if (name == kMetadataKey)
      continue;
    const JsonObject fields(mapped, value, std::format("tensor '{}'", name));
    const Shape shape = fields.counts("shape");
    ranges.push_back(findBytes(fields, payload));

    // A type that dtc lacks is an error only if the tensor is read.
    Entry &entry = entries[name];
    entry.typeName = fields.string("dtype");
    const auto *known = std::ranges::find(kTypeNames, entry.typeName, &TypeName::second);
    if (known == kTypeNames.end())
      continue;
    try {
      entry.view.emplace(known->first, shape, ranges.back());
    } catch (const InputError &) {
      fields.fail(std::format("has {} bytes, which do not make {} of shape {}",
                              ranges.back().size(), entry.typeName, toString(shape)));
    }
  }
  checkTiling(mapped, std::move(ranges), payload);
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> result;
  result.reserve(entries.size());
  for (const auto &[name, entry] : entries)
    result.push_back(name);
  return result;
}

const TensorView *SafetensorsFile::find(std::string_view name) const {
  const auto found = entries.find(name);
  if (found == entries.end())
    return nullptr;
  const std::optional<TensorView> &view = found->second.view;
  return view ? &*view : nullptr;
}

const TensorView &SafetensorsFile::tensor(std::string_view name) const {
  if (const TensorView *view = find(name))
    return *view;
  if (const auto found = entries.find(name); found != entries.end())
    mapped.fail(std::format("tensor '{}' has the type {}, which is not supported", name,
                            found->second.typeName));

  constexpr std::size_t kMaxListing = 200;
  std::string listing;
  for (const auto &[other, entry] : entries) {
    if (listing.size() > kMaxListing) {
      listing += ", ...";
      break;
    }
    listing += std::format("{}'{}'", listing.empty() ? "" : ", ", other);
  }
  mapped.fail(
      std::format("has no tensor '{}'; it has {}", name, listing.empty() ? "none" : listing));
}

SafetensorsWriter::SafetensorsWriter(const std::filesystem::path &path,
                                     const std::vector<TensorInfo> &tensors)
    : output(path) {
  // Transformers wants to be told which framework's layout this is.
  Json header = {{kMetadataKey, {{"format", "pt"}}}};
  for (const TensorInfo &tensor : tensors) {
    if (header.contains(tensor.name))
      throw Error(std::format("{}: the name '{}' is taken", path.string(), tensor.name));
    const std::uint64_t begin = missingBytes;
    missingBytes += byteSize(tensor.type, tensor.shape);
    header[tensor.name] = {
        {"dtype", std::ranges::find(kTypeNames, tensor.type, &TypeName::first)->second},
        {"shape", tensor.shape},
        {"data_offsets", {begin, missingBytes}}};
  }
  std::string text = header.dump();
  text.append((kLengthBytes - (text.size() % kLengthBytes)) % kLengthBytes, ' ');
  const std::uint64_t length = text.size();
  output.write(std::as_bytes(std::span(&length, 1)));
  output.write(std::as_bytes(std::span(text)));
}

void SafetensorsWriter::write(std::span<const std::byte> bytes) {
  missingBytes -= bytes.size();
  output.write(bytes);
}

void SafetensorsWriter::commit() {
  if (missingBytes != 0)
    throw Error("the bytes written to a safetensors file do not fill its tensors");
  output.commit();
}

} // namespace dtc::runtime
