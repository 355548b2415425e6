#include "runtime/io/LazyTensor.h"

#include "dtc/Error.h"
#include "runtime/io/Convert.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <utility>

namespace dtc::runtime {
namespace {

using Bytes = std::span<std::byte>;

/// A transposed chunk touches all of its source, so a large tensor gets larger chunks, not more.
constexpr std::int64_t kMaxChunks = 32;

/// Takes the first `count` bytes off `bytes`.
Bytes take(Bytes &bytes, std::size_t count) {
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

std::vector<std::byte> readBox(const LazyTensor &tensor, const Box &box) {
  std::vector<std::byte> bytes(elementCount(box.shape) * byteWidth(tensor.type));
  tensor.read(box, bytes);
  return bytes;
}

void readRun(const LazyTensor &tensor, std::int64_t first, Bytes bytes) {
  const std::size_t width = byteWidth(tensor.type);
  forEachBoxOfRun(
      tensor.shape, first, static_cast<std::int64_t>(bytes.size() / width),
      [&](const Box &box) { tensor.read(box, take(bytes, elementCount(box.shape) * width)); });
}

/// The function, with copies that share what it has captured. A tensor that is used twice then
/// costs no more than one that is used once.
template <typename Read>
auto shared(Read read) {
  return [owner = std::make_shared<Read>(std::move(read))](const Box &box, Bytes bytes) {
    (*owner)(box, bytes);
  };
}

Shape reordered(const Shape &values, const std::vector<std::int64_t> &order) {
  Shape result(values.size());
  std::ranges::transform(order, result.begin(), [&](std::int64_t axis) { return values[axis]; });
  return result;
}

/// Fills `bytes` with elements that lie `strides` apart, from `axis` on.
void copyStrided(const std::byte *source, const Shape &shape, const Shape &strides,
                 std::size_t width, std::size_t axis, Bytes &bytes) {
  if (axis == shape.size())
    std::memcpy(take(bytes, width).data(), source, width);
  else
    for (std::int64_t index = 0; index < shape[axis]; ++index)
      copyStrided(source + (index * strides[axis] * width), shape, strides, width, axis + 1, bytes);
}

} // namespace

void stream(const LazyTensor &tensor, const std::function<void(Bytes)> &consume) {
  const auto width = static_cast<std::int64_t>(byteWidth(tensor.type));
  const std::int64_t total = elementCount(tensor.shape);
  const std::int64_t chunk = std::max(std::int64_t{kChunkBytes} / width, (total / kMaxChunks) + 1);
  std::vector<std::byte> buffer;
  for (std::int64_t first = 0; first < total; first += chunk) {
    buffer.resize(std::min(chunk, total - first) * width);
    readRun(tensor, first, buffer);
    consume(buffer);
  }
}

LazyTensor contiguous(DType type, const Shape &shape,
                      std::function<void(std::size_t, Bytes)> fetch) {
  return {type, shape,
          [shape, width = byteWidth(type), fetch = std::move(fetch)](const Box &box, Bytes bytes) {
            forEachRun(box, shape, [&](std::int64_t first, std::int64_t count) {
              fetch(first * width, take(bytes, count * width));
            });
          }};
}

LazyTensor borrowed(const TensorView &view) {
  return contiguous(view.type, view.shape, [source = view.bytes](std::size_t offset, Bytes bytes) {
    std::ranges::copy(source.subspan(offset, bytes.size()), bytes.begin());
  });
}

LazyTensor mapped(const TensorView &view, const MappedFile &file) {
  return {view.type, view.shape, [view, file](const Box &box, Bytes bytes) {
            const std::size_t width = byteWidth(view.type);
            std::span<const std::byte> touched;
            forEachRun(box, view.shape, [&](std::int64_t first, std::int64_t count) {
              const auto run = view.bytes.subspan(first * width, count * width);
              std::ranges::copy(run, take(bytes, run.size()).begin());
              touched = {touched.empty() ? run.data() : touched.data(), run.data() + run.size()};
              if (touched.size() > kChunkBytes || bytes.empty())
                file.evict(std::exchange(touched, {}));
            });
          }};
}

LazyTensor assemble(DType type, const Shape &shape, std::vector<Part> parts) {
  return {type, shape,
          shared([width = byteWidth(type), parts = std::move(parts)](const Box &box, Bytes bytes) {
            std::ranges::fill(bytes, std::byte{0});
            for (const auto &[offset, tensor] : parts) {
              const std::optional<Box> overlap = intersect(box, {offset, tensor.shape});
              if (!overlap)
                continue;
              if (*overlap == box)
                return tensor.read(relativeTo(box, offset), bytes);
              std::vector<std::byte> buffer = readBox(tensor, relativeTo(*overlap, offset));
              Bytes rest = buffer;
              forEachRun(relativeTo(*overlap, box.offset), box.shape,
                         [&](std::int64_t first, std::int64_t count) {
                           std::ranges::copy(take(rest, count * width), &bytes[first * width]);
                         });
            }
          })};
}

LazyTensor slice(LazyTensor tensor, const Box &box) {
  return {tensor.type, box.shape,
          shared([offset = box.offset, read = std::move(tensor.read)](Box inner, Bytes bytes) {
            std::ranges::transform(inner.offset, offset, inner.offset.begin(), std::plus());
            read(inner, bytes);
          })};
}

LazyTensor permute(LazyTensor tensor, const std::vector<std::int64_t> &order) {
  std::vector<std::int64_t> inverse(order.size());
  for (std::int64_t position = 0; const std::int64_t axis : order)
    inverse[axis] = position++;
  return {tensor.type, reordered(tensor.shape, order),
          shared([order, inverse, tensor = std::move(tensor)](const Box &box, Bytes bytes) {
            const Box source{reordered(box.offset, inverse), reordered(box.shape, inverse)};
            Shape strides(order.size(), 1);
            for (std::size_t axis = order.size(); axis-- > 1;)
              strides[axis - 1] = strides[axis] * source.shape[axis];
            copyStrided(readBox(tensor, source).data(), box.shape, reordered(strides, order),
                        byteWidth(tensor.type), 0, bytes);
          })};
}

LazyTensor reshape(LazyTensor tensor, const Shape &shape) {
  const DType type = tensor.type;
  return contiguous(
      type, shape,
      [source = std::make_shared<LazyTensor>(std::move(tensor))](std::size_t offset, Bytes bytes) {
        readRun(*source, static_cast<std::int64_t>(offset / byteWidth(source->type)), bytes);
      });
}

LazyTensor cast(LazyTensor tensor, DType type, std::string subject) {
  if (tensor.type == type)
    return tensor;
  return {type, tensor.shape,
          shared([type, subject = std::move(subject), tensor = std::move(tensor)](const Box &box,
                                                                                  Bytes bytes) {
            const std::vector<std::byte> source = readBox(tensor, box);
            try {
              convert(tensor.type, source, type, bytes);
            } catch (const InputError &error) {
              throw InputError(std::format("{}: {}", subject, error.what()));
            }
          })};
}

LazyTensor mean(std::vector<LazyTensor> tensors) {
  return {DType::Float32, tensors.front().shape,
          shared([tensors = std::move(tensors)](const Box &box, Bytes bytes) {
            std::vector<float> values(bytes.size() / sizeof(float));
            std::vector<double> sums(values.size(), -0.0);
            for (const LazyTensor &tensor : tensors) {
              tensor.read(box, std::as_writable_bytes(std::span(values)));
              std::ranges::transform(sums, values, sums.begin(), std::plus());
            }
            std::ranges::transform(sums, values.begin(), [&](double sum) {
              return static_cast<float>(sum / static_cast<double>(tensors.size()));
            });
            std::ranges::copy(std::as_bytes(std::span(values)), bytes.begin());
          })};
}

} // namespace dtc::runtime
