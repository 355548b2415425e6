// Tensors that are never in memory whole. Loading, saving, resuming under another layout, gathering
// and AOA each build one from files or ranks, and stream it.
#pragma once

#include "runtime/io/Box.h"
#include "runtime/io/MappedFile.h"

#include <map>

namespace dtc::runtime {

struct LazyTensor {
  DType type = DType::Float32;
  Shape shape;
  /// Fills the bytes with the elements of a box that is not empty, in row-major order.
  std::function<void(const Box &, std::span<std::byte>)> read;
};

using LazyTensors = std::map<std::string, LazyTensor, std::less<>>;

/// Hands over all elements in row-major order, a small share at a time.
void stream(const LazyTensor &tensor, const std::function<void(std::span<std::byte>)> &consume);

/// Row-major bytes that `fetch` copies, from the offset that it is given.
LazyTensor contiguous(DType type, const Shape &shape,
                      std::function<void(std::size_t, std::span<std::byte>)> fetch);
/// The view must outlive the result.
LazyTensor borrowed(const TensorView &view);
/// A view into `file`. What has been read does not stay resident.
LazyTensor mapped(const TensorView &view, const MappedFile &file);

struct Part {
  Shape offset;
  LazyTensor tensor;
};

/// Parts of one type, each in its place, and zeros between them.
LazyTensor assemble(DType type, const Shape &shape, std::vector<Part> parts);
LazyTensor slice(LazyTensor tensor, const Box &box);
/// Axis i of the result is axis `order[i]`.
LazyTensor permute(LazyTensor tensor, const std::vector<std::int64_t> &order);
LazyTensor reshape(LazyTensor tensor, const Shape &shape);
/// Reading throws InputError where Convert.h does, and the message then starts with `subject`.
LazyTensor cast(LazyTensor tensor, DType type, std::string subject);
/// Of float32 tensors of one shape. Equal elements keep their bits.
LazyTensor mean(std::vector<LazyTensor> tensors);

} // namespace dtc::runtime
