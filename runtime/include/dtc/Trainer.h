#pragma once

#include "dtc/Program.h"
#include "dtc/Tensor.h"

#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dtc {

/// One tensor for each input of the model, by name, with rows on the first axis. It has from one
/// row up to the batch size that the program was compiled for. Other types of integer and float
/// than the model's are converted, and tensors that the model does not take are left unread.
using Batch = std::map<std::string, TensorView, std::less<>>;

struct TrainerOptions {
  /// Threads for this rank. 0 shares the machine's cores among its ranks.
  int threads = 0;
  /// For a program compiled for CUDA: replays each step on a full batch as a graph.
  bool cudaGraphs = false;
};

/// Whether this process has a GPU, a driver and the libraries that a program for CUDA needs.
bool isCudaAvailable();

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

/// Runs a program on batches that the caller supplies. Use it from one thread at a time.
///
/// For a program of several ranks, start as many processes with mpiexec. Each makes the same calls
/// with the same whole batches, works on its share of the rows, and gets the same results. A
/// failure in the midst of a call, such as a loop past its max_trips, throws Error on a single
/// rank. On several it is printed and ends them all with status 1, since the others would wait for
/// ever. So does waiting 30 minutes for another rank.
class Trainer {
public:
  /// Loads the program's weights, and draws the other parameters from its seed.
  explicit Trainer(const Program &program, const TrainerOptions &options = {});
  Trainer(Trainer &&other) noexcept;
  Trainer &operator=(Trainer &&other) noexcept;
  ~Trainer();

  /// Applies the optimizer once. A bad batch throws InputError and changes nothing.
  StepResult step(const Batch &batch);
  /// Computes the loss without dropout, and changes nothing.
  Evaluation evaluate(const Batch &batch);
  /// Call it after the last step. Under LocalSGD each rank has parameters of its own between syncs,
  /// and this averages them. Otherwise it does nothing.
  void finish();

  /// Frozen parameters included.
  std::vector<std::string> parameterNames() const;
  /// Both take the whole tensor, however the ranks share it, and throw InputError for an unknown
  /// name or a wrong shape.
  Tensor parameter(std::string_view name) const;
  void setParameter(std::string_view name, const TensorView &value);
  /// Every parameter whole, by name, after any AOA statements. Bad ones throw InputError here.
  /// Every rank goes equally far through the result, which the trainer must outlive.
  TensorStream parameters(std::string_view aoa = {}) const;

  /// This process's place among the program's ranks, from 0.
  int rank() const;

private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation;
};

} // namespace dtc
