#pragma once

#include "dtc/Tensor.h"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace dtc {

namespace format {
struct ProgramT;
} // namespace format

/// A compiled model or job. It holds native code, so trust a program file as you would an
/// executable. Copies are cheap and share their contents.
class Program {
public:
  /// Throws InputError if the file is damaged, or was compiled by another version of dtc.
  static Program load(const std::filesystem::path &file);
  /// Replaces an earlier program, but throws InputError rather than overwrite any other file. The
  /// file refers to the weights by their path, so ones that were given in memory are refused.
  void save(const std::filesystem::path &file) const;

  /// How many processes must run it together.
  int ranks() const;
  /// The most that any rank allocates for state, activations and buffers.
  std::uint64_t plannedBytes() const;
  /// The tensors that it reads from a batch.
  std::vector<std::string> inputNames() const;

  /// For dtc's own use, and no part of the API.
  explicit Program(std::shared_ptr<const format::ProgramT> contents,
                   std::shared_ptr<const TensorViews> weights = nullptr);
  const format::ProgramT &contents() const { return *shared; }
  const TensorViews *weightsInMemory() const { return weights.get(); }

private:
  std::shared_ptr<const format::ProgramT> shared;
  std::shared_ptr<const TensorViews> weights;
};

} // namespace dtc
