#pragma once

#include "dtc/Program.h"
#include "runtime/cuda/CudaDevice.h"
#include "runtime/executor/CommandTimer.h"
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
  /// Empty, unless the caller has dealt the rows out: then each replica has so many, in turn.
  virtual std::span<const std::int64_t> split() const { return {}; }
  /// Writes one row of `input`, in the input's own element type.
  virtual void read(const format::InputT &input, std::int64_t row,
                    std::span<std::byte> destination) const = 0;
  /// Where a row came from, for error messages: "data.safetensors, row 17".
  virtual std::string describe(const format::InputT &input, std::int64_t row) const = 0;
};

using Outputs = std::map<std::string, float, std::less<>>;

inline bool scalesLoss(const Outputs &step) { return step.contains("skipped"); }
inline bool wasSkipped(const Outputs &step) { return scalesLoss(step) && step.at("skipped") != 0; }

/// One rank's live copy of its stage of a program: its device, arena and state.
class Session {
public:
  /// `communicator` must outlive the session, and have as many ranks as the program.
  Session(Program program, Communicator &communicator, int threads, const CudaOptions &cuda = {});
  ~Session();

  /// Runs the start-up program. Write the loaded states first.
  void startUp();
  /// Brings the derived states up to date, if they lag. All ranks call it together.
  void refresh();
  /// Counts the steps in error messages on from `step`.
  void resumeAfter(std::int64_t step);
  /// Both throw InputError, before anything runs, if a row that this rank reads breaks one of its
  /// input's bounds. That or any other Error, such as a loop past its limit, may be this rank's
  /// alone, and the caller must then end the others. The outputs last until the next call of the
  /// same function. With a `listener`, each command is timed, and none is replayed from a graph.
  const Outputs &step(const BatchSource &batch, const CommandListener &listener = {});
  const Outputs &evaluate(const BatchSource &batch);
  /// Leaves all replicas with the same parameters. Call it after the last step.
  void finish();
  /// Checks the other ranks' rows and inputs as well, so that a bad batch fails on all ranks alike.
  void checkAllRows(const BatchSource &batch);

  /// `state` is one of `stage()`, and `offset` counts bytes from the start of this rank's piece, so
  /// large tensors can go bit by bit. Derived states catch up with a written parameter before they
  /// are next used. That may take communication, so all ranks that hold the parameter must write
  /// it, if only no bytes of it.
  void writeState(const format::StateT &state, std::size_t offset,
                  std::span<const std::byte> bytes);
  void readState(const format::StateT &state, std::size_t offset, std::span<std::byte> bytes) const;

  /// The busiest rank's payload in the last step.
  std::uint64_t bytesSent() const;
  std::string describeDevice() const;
  const format::ProgramT &program() const;
  /// What this rank runs and holds.
  const format::StageT &stage() const;
  /// This rank's place along `axis`.
  int coordinate(format::Axis axis) const;
  Communicator &communicator() const;

private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation;
};

} // namespace dtc::runtime
