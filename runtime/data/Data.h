#pragma once

#include "dtc/Tensor.h"
#include "runtime/data/Dataset.h"
#include "runtime/format/Program_generated.h"

#include <string>
#include <vector>

namespace dtc::runtime {

/// A job's data, mapped and cut into training and held-out rows.
struct Data {
  Dataset training;
  /// May have no rows.
  Dataset heldOut;

  /// The shape of one row of the input with this name, in the first file. Throws InputError if
  /// the file has none. `labels` falls back on `input_ids`.
  Shape rowShape(const std::string &input) const;
  /// Whether some token file has no header, so that its width is `token_bytes`.
  bool hasRawTokens() const;
  /// Throws InputError unless every file can feed `input`. Uses its name, type and row shape.
  void check(const format::InputT &input) const;
};

/// Reads headers only. Throws InputError if a file is missing or damaged, or if a part that the
/// job asks for has no rows.
///
/// `inputs` names the model's inputs, since a tensor file's other tensors may be of any length.
/// Before there is a model it may be left out: see openTensorRows.
Data openData(const format::DataT &spec, const std::vector<std::string> &inputs = {});

/// A checksum of the training files' contents and of how they are cut into rows, but not of their
/// names. Large files are only sampled.
std::string fingerprintOf(const format::DataT &spec);

} // namespace dtc::runtime
