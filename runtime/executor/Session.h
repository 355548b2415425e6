#pragma once

#include "dtc/Program.h"
#include "runtime/format/Program_generated.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

namespace dtc::runtime {

class Communicator;

/// The rows of one whole batch. A rank asks only for those of its own micro-batches.
class BatchSource {
public:
  virtual ~BatchSource() = default;
  /// At most the program's batch size.
  virtual std::int64_t rows() const = 0;
  /// Writes one row of `input`, in the input's own element type.
  virtual void read(const format::InputT &input, std::int64_t row,
                    std::span<std::byte> destination) const = 0;
  /// Where a row came from, for error messages: "data.safetensors, row 17".
  virtual std::string describe(const format::InputT &input, std::int64_t row) const = 0;
};

using Outputs = std::map<std::string, float, std::less<>>;

inline bool scalesLoss(const Outputs &step) { return step.contains("skipped"); }
inline bool wasSkipped(const Outputs &step) { return scalesLoss(step) && step.at("skipped") != 0; }

/// One rank's live copy of a program: its device, arena and state.
class Session {
public:
  /// `communicator` must outlive the session, and have as many ranks as the program.
  Session(Program program, Communicator &communicator, int threads);
  ~Session();

  /// Runs the start-up program. Write the loaded states first.
  void startUp();
  /// Both throw InputError, before anything runs, if a row breaks one of its input's bounds.
  /// Any other Error, such as a loop past its limit, may be this rank's alone, and the caller must
  /// then end the others. The outputs last until the next call of the same function.
  const Outputs &step(const BatchSource &batch);
  const Outputs &evaluate(const BatchSource &batch);
  /// Leaves all replicas with the same parameters. Call it after the last step.
  void finish();
  /// Checks the other ranks' rows as well, so that a bad batch fails on all ranks alike.
  void checkAllRows(const BatchSource &batch);

  /// `offset` counts bytes from the start of the state, so large tensors can go piece by piece.
  /// Derived states catch up with a written parameter before they are next used.
  void writeState(const format::StateT &state, std::size_t offset,
                  std::span<const std::byte> bytes);
  void readState(const format::StateT &state, std::size_t offset, std::span<std::byte> bytes) const;

  /// The busiest rank's payload in the last step.
  std::uint64_t bytesSent() const;
  const format::ProgramT &program() const;

private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation;
};

} // namespace dtc::runtime
