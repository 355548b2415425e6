#include "runtime/data/DataFile.h"

#include "runtime/io/Convert.h"
#include "runtime/io/TokenFile.h"

#include <algorithm>
#include <format>

namespace dtc::runtime {
namespace {

class TokenRows final : public DataFile {
public:
  TokenRows(const std::filesystem::path &path, const format::DataT &spec)
      : file(path), length(spec.sequence_length), isText(spec.kind == format::DataKind::Text),
        tokens(isText ? Tokens{.type = DType::UInt8, .bytes = file.bytes()}
                      : findTokens(file, spec.token_bytes == 4 ? DType::UInt32 : DType::UInt16)),
        width(byteWidth(tokens.type)) {
    if (length < 1)
      file.fail("data.sequence_length must be at least 1");
  }

  const std::filesystem::path &path() const override { return file.path(); }
  bool isRaw() const override { return tokens.isRaw; }

  std::int64_t rows() const override {
    const auto count = static_cast<std::int64_t>(tokens.bytes.size() / width);
    return std::max<std::int64_t>(count - 1, 0) / length;
  }

  Shape rowShape(const std::string &input) const override {
    if (input != kInputIds && input != kLabels)
      file.fail(std::format("text and tokens feed the inputs '{}' and '{}', but the model has an "
                            "input '{}'; give it data.tensors",
                            kInputIds, kLabels, input));
    return {length + 1};
  }

  void check(const format::InputT &input) const override {
    const Shape shape = rowShape(input.name);
    if (input.row_shape != shape)
      file.fail(std::format("sequence_length {} gives rows of shape {}, but the model's input '{}' "
                            "takes {}",
                            length, toString(shape), input.name, toString(input.row_shape)));
    if (input.type != format::ElementType::I64)
      file.fail(std::format("holds tokens, but the model's input '{}' takes {}", input.name,
                            toString(toDType(input.type))));
  }

  void read(const format::InputT &input, std::int64_t row,
            std::span<std::byte> destination) const override {
    convert(tokens.type, tokens.bytes.subspan(row * length * width, (length + 1) * width),
            DType::Int64, destination);
  }

  std::string describe(const format::InputT &input, std::int64_t row) const override {
    return std::format("{}, row {} ({} {} to {})", path().string(), row,
                       isText ? "bytes" : "tokens", row * length, (row + 1) * length);
  }

private:
  MappedFile file;
  std::int64_t length;
  bool isText;
  Tokens tokens;
  std::size_t width;
};

} // namespace

std::unique_ptr<DataFile> openTokenRows(const std::filesystem::path &path,
                                        const format::DataT &spec) {
  return std::make_unique<TokenRows>(path, spec);
}

} // namespace dtc::runtime
