// Runs a compiled program on the caller's own batches. docs/api.md walks through an example.
#pragma once

#include "dtc/Program.h"
#include "dtc/Tensor.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dtc {

/// Whether this process has a GPU, a driver and the libraries that a program for CUDA needs.
bool isCudaAvailable();

/// How many processes mpiexec or srun has started, or 1 without them. It does not start MPI.
int launchedRanks();

struct TrainerOptions {
  /// Threads for this rank. 0 shares the machine's cores among its ranks.
  int threads = 0;
  /// For a program compiled for CUDA: replays each step on a full batch as a graph.
  bool cudaGraphs = false;
  /// How long a call may wait for another rank.
  std::chrono::duration<double> timeout = std::chrono::minutes(30);
};

/// One tensor for each input of the model, with rows on the first axis. Other types of integer and
/// float than the model's are converted, and tensors that the model does not take are left unread.
using Batch = TensorViews;

/// Which rows of a batch each rank passes. In all, it has from one row up to the batch size that
/// the program was compiled for.
enum class Feed : std::uint8_t {
  /// Every rank passes all of them, and works on its share.
  Whole,
  /// The ranks of each replica pass that replica's rows, from none up to `maxSplitRows()`. An empty
  /// Batch stands for none. The batch is those of replica 0, then those of replica 1, and so on,
  /// and it draws the same random numbers as if it were fed whole.
  Split,
};

struct StepResult {
  /// Before the update. A loss that is not finite is returned like any other.
  float loss = 0;
  /// Before clipping.
  float gradientNorm = 0;
  float learningRate = 0;
  /// The one that this step used. It is 1 without loss scaling.
  float lossScale = 1;
  /// Whether loss scaling found an overflow, and so left parameters and optimizer as they were.
  bool skipped = false;
};

struct Evaluation {
  float loss = 0;
  /// The batch's labelled tokens, or its rows: what its loss counts for in a mean over batches.
  float weight = 0;
};

struct NamedTensor {
  std::string name;
  /// In host memory, until its iterator moves on or ends.
  TensorView value;
};

/// Tensors that are made one at a time, as they are visited. Go through them once.
class TensorStream {
public:
  class Iterator {
  public:
    using value_type = NamedTensor;
    using difference_type = std::ptrdiff_t;

    const NamedTensor &operator*() const { return *current; }
    const NamedTensor *operator->() const { return current; }
    Iterator &operator++() {
      current = next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return current == nullptr; }

  private:
    friend class TensorStream;
    std::function<const NamedTensor *()> next;
    const NamedTensor *current = nullptr;
  };

  Iterator begin() { return ++first; }
  static std::default_sentinel_t end() { return {}; }

private:
  friend class Trainer;
  explicit TensorStream(std::function<const NamedTensor *()> next) { first.next = std::move(next); }

  Iterator first;
};

struct SaveOptions {
  /// Text that `resume` gives back, such as the state of a data loader: up to 8 MiB of UTF-8. Rank
  /// 0's is the one kept.
  std::string note;
  /// How many of the folder's newest checkpoints stay. 0 keeps all.
  std::int64_t keep = 0;
};

struct Resumed {
  /// The one that was read.
  std::filesystem::path checkpoint;
  /// As it was saved. Those of `dtc train` have none.
  std::string note;
  /// Damaged checkpoints that were skipped, and state that starts afresh or has no use here.
  std::vector<std::string> warnings;
};

/// One rank's part in training. Use it from one thread at a time.
///
/// For a program of several ranks, start as many processes with mpiexec. All construct a trainer,
/// make the same calls in the same order, and get the same results. MPI is initialized if the
/// process has not done so, and is then finalized at exit.
///
/// Bad input on any rank, or ranks that make different calls, throw InputError on all and change
/// nothing. A failure in the midst of a call, such as a loop past its max_trips or a rank that does
/// not answer, throws Error on all. A trainer of several ranks is then out of use, and throws from
/// every call that they make together. A new one may take its place.
class Trainer {
public:
  /// Loads the program's weights, and draws the other parameters from its seed.
  explicit Trainer(const Program &program, const TrainerOptions &options = {});
  Trainer(Trainer &&other) noexcept;
  Trainer &operator=(Trainer &&other) noexcept;
  ~Trainer();

  /// Applies the optimizer once.
  StepResult step(const Batch &batch, Feed feed = Feed::Whole);
  /// Computes the loss without dropout, and changes nothing.
  Evaluation evaluate(const Batch &batch, Feed feed = Feed::Whole);
  /// Call it after the last step. Under LocalSGD each replica has parameters of its own between
  /// syncs, and this averages them. Otherwise it does nothing.
  void finish();

  /// The whole tensor, however the ranks share it.
  Tensor parameter(std::string_view name) const;
  void setParameter(std::string_view name, const TensorView &value);
  /// Every parameter whole, by name, after any AOA statements. Bad ones throw InputError here.
  /// Every rank goes equally far through the result, which the trainer must outlive.
  TensorStream parameters(std::string_view aoa = {}) const;
  /// What the optimizer or a pass keeps for a parameter, whole: "moment1", say, or a plugin's
  /// "ema".
  Tensor state(std::string_view parameter, std::string_view name) const;

  /// Writes `folder`/checkpoints/step-N as `dtc train` does, and returns that path once it is on
  /// disk. Checkpoints of this step or later ones move to `folder`/abandoned. All ranks must share
  /// the folder. If the files cannot be written it throws Error, and training may go on.
  std::filesystem::path save(const std::filesystem::path &folder,
                             const SaveOptions &options = {}) const;
  /// Takes all state from a checkpoint, or from the newest whole one of a folder, under whatever
  /// layout it was saved. One that is missing, damaged or of another model is bad input.
  Resumed resume(const std::filesystem::path &folderOrCheckpoint);

  // Any rank may ask these on its own, at any time.

  /// Frozen parameters and running statistics included.
  std::vector<std::string> parameterNames() const;
  /// The steps so far and their rows, those before a checkpoint that was resumed included.
  std::int64_t stepsTaken() const;
  std::int64_t rowsTaken() const;
  /// This process's place among the program's ranks, from 0.
  int rank() const;
  /// The data-parallel replica that it belongs to, from 0, and their number.
  int replica() const;
  int replicas() const;
  /// The most rows that one replica takes of a split batch.
  std::int64_t maxSplitRows() const;

private:
  struct Implementation;
  std::unique_ptr<Implementation> self;
};

} // namespace dtc
