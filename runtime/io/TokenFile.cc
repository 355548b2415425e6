#include "runtime/io/TokenFile.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <format>

namespace dtc::runtime {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

using NpyType = std::pair<std::string_view, DType>;
constexpr auto kNpyTypes = std::to_array<NpyType>({
    {"|u1", DType::UInt8},
    {"<u2", DType::UInt16},
    {"<u4", DType::UInt32},
    {"<u8", DType::UInt64},
    {"|i1", DType::Int8},
    {"<i2", DType::Int16},
    {"<i4", DType::Int32},
    {"<i8", DType::Int64},
});

/// An llm.c file starts with 256 int32: a magic number, a version and the count of tokens.
constexpr std::size_t kLlmcHeaderBytes = 256 * sizeof(std::int32_t);
struct LlmcFormat {
  std::uint32_t magic;
  std::uint32_t version;
  DType type;
};
constexpr auto kLlmcFormats = std::to_array<LlmcFormat>({
    {.magic = 20240520, .version = 1, .type = DType::UInt16},
    {.magic = 20240801, .version = 7, .type = DType::UInt32},
});

std::string_view readHeader(const MappedFile &file, std::size_t offset, std::size_t size) {
  if (offset + size > file.text().size())
    file.fail("is cut short inside its header");
  return file.text().substr(offset, size);
}

std::uint32_t readNumber(const MappedFile &file, std::size_t offset, std::size_t size) {
  std::uint32_t number = 0;
  std::memcpy(&number, readHeader(file, offset, size).data(), size);
  return number;
}

Tokens tokensAfter(const MappedFile &file, std::size_t headerBytes, DType type,
                   std::uint64_t count) {
  const auto bytes = file.bytes().subspan(readHeader(file, 0, headerBytes).size());
  if (bytes.size() % byteWidth(type) != 0 || bytes.size() / byteWidth(type) != count)
    file.fail(std::format("its header promises {} tokens of {}, but {} bytes follow it", count,
                          toString(type), bytes.size()));
  return {.type = type, .bytes = bytes};
}

/// The text between the delimiters of one value in a .npy header, which is a Python dictionary.
std::string_view npyField(const MappedFile &file, std::string_view header, std::string_view key,
                          char opening, char closing) {
  const std::string label = std::format("'{}':", key);
  if (const std::size_t at = header.find(label); at != std::string_view::npos) {
    const std::size_t begin = header.find_first_not_of(' ', at + label.size());
    const std::size_t end = header.find(closing, begin + 1);
    if (begin != std::string_view::npos && header[begin] == opening &&
        end != std::string_view::npos)
      return header.substr(begin + 1, end - begin - 1);
  }
  file.fail(std::format("its .npy header has no plain '{}'", key));
}

Tokens findNpyTokens(const MappedFile &file) {
  const std::uint32_t version = readNumber(file, kNpyMagic.size(), 1);
  if (version < 1 || version > 3)
    file.fail(std::format("version {} of the .npy format is not supported", version));
  const std::size_t lengthAt = kNpyMagic.size() + 2;
  const std::size_t lengthBytes = version == 1 ? 2 : 4;
  const std::size_t headerAt = lengthAt + lengthBytes;
  const std::string_view header =
      readHeader(file, headerAt, readNumber(file, lengthAt, lengthBytes));

  const std::string_view typeName = npyField(file, header, "descr", '\'', '\'');
  const auto *type = std::ranges::find(kNpyTypes, typeName, &NpyType::first);
  if (type == kNpyTypes.end())
    file.fail(std::format("tokens must be little-endian integers, not '{:.40}'", typeName));

  const std::string_view shape = npyField(file, header, "shape", '(', ')');
  const char *shapeEnd = std::to_address(shape.end());
  std::uint64_t count = 0;
  const auto [rest, error] = std::from_chars(std::to_address(shape.begin()), shapeEnd, count);
  if (error != std::errc() || std::string_view(rest, shapeEnd) != ",")
    file.fail(std::format("tokens must have one dimension, not the shape ({:.80}); flatten them, "
                          "or give ready-made rows as data.tensors",
                          shape));
  return tokensAfter(file, headerAt + header.size(), type->second, count);
}

Tokens findLlmcTokens(const MappedFile &file, const LlmcFormat &format) {
  if (const std::uint32_t version = readNumber(file, 4, 4); version != format.version)
    file.fail(std::format("is an llm.c token file of version {}, not {}", version, format.version));
  return tokensAfter(file, kLlmcHeaderBytes, format.type, readNumber(file, 8, 4));
}

} // namespace

Tokens findTokens(const MappedFile &file, DType rawType) {
  if (file.text().starts_with(kNpyMagic))
    return findNpyTokens(file);
  if (file.path().extension() == ".npy")
    file.fail("is not a .npy file");
  if (file.path().extension() == ".safetensors")
    file.fail("is a safetensors file, which belongs under data.tensors");
  for (const LlmcFormat &format : kLlmcFormats)
    if (file.bytes().size() >= 4 && readNumber(file, 0, 4) == format.magic)
      return findLlmcTokens(file, format);

  if (file.bytes().size() % byteWidth(rawType) != 0)
    file.fail(std::format("its {} bytes are not a whole number of {} tokens; see data.token_dtype",
                          file.bytes().size(), toString(rawType)));
  return {.type = rawType, .bytes = file.bytes(), .isRaw = true};
}

} // namespace dtc::runtime
