// A broken rule aborts, so each scenario runs in processes of its own.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <vector>

namespace dtc::standin::test {

using Floats = std::vector<float>;
using Words = std::vector<std::uint64_t>;

/// In a scenario, these stand for Catch2's macros.
void expect(bool holds, std::source_location where = std::source_location::current());
/// For the status of any of the three libraries.
void ok(int status, std::source_location where = std::source_location::current());

/// A context with two streams. It frees what it made, so a scenario that ends well has no leak.
class Gpu {
public:
  Gpu(int rank, int device);
  Gpu(const Gpu &) = delete;
  ~Gpu();

  CUdeviceptr allocate(std::size_t bytes);
  float *pin(std::size_t count, unsigned flags = 0);
  CUevent record(CUstream on);

  /// These wait for `stream`.
  template <typename T = float>
  CUdeviceptr upload(const std::vector<T> &values) {
    return uploadBytes(values.data(), values.size() * sizeof(T));
  }
  template <typename T = float>
  std::vector<T> download(CUdeviceptr address, std::size_t count) {
    const auto *values = static_cast<const T *>(downloadBytes(address, count * sizeof(T)));
    return {values, values + count};
  }

  /// Loads `kernelText(body)`.
  CUfunction load(const std::string &body);
  static void launch(CUfunction kernel, CUstream on, CUdeviceptr data, unsigned threads = 1,
                     unsigned blocks = 1, unsigned dynamicBytes = 0);
  /// Captures what `work` queues on `stream`.
  CUgraphExec capture(const std::function<void()> &work);

  const int rank;
  const int device;
  CUstream stream = nullptr;
  CUstream side = nullptr;
  /// Run last to first, once the device is idle.
  std::vector<std::function<void()>> cleanUps;

private:
  CUdeviceptr uploadBytes(const void *values, std::size_t bytes);
  const void *downloadBytes(CUdeviceptr address, std::size_t bytes);
};

/// A kernel `k` with one pointer. `body` finds that in %data, its thread's index in %t, and in %own
/// the address of 8 bytes for each thread. It may use %p, %h, %r and %d, with numbers or without,
/// the shared arrays `tile` (1 KiB) and `dynamic`, and the global `table` of 1, 2, 3, 0.
std::string kernelText(const std::string &body);

struct Setup {
  /// Each `NAME=value`.
  std::vector<std::string> variables{};
  int ranks = 1;
  bool shareGpu = false;
};

struct Outcome {
  /// "ok", the rule that was broken, "killed", or else all that was printed.
  std::string verdict;
  std::string output;
};

/// Ends when all processes have, or one has failed.
Outcome runProcesses(const Setup &setup, const std::function<void(int rank)> &scenario);
Outcome outcomeOf(const std::function<void(Gpu &)> &scenario, const Setup &setup = {});
std::string verdict(const std::function<void(Gpu &)> &scenario, const Setup &setup = {});
/// The verdict, if it is the same in every stream order.
std::string verdictInAllOrders(const std::function<void(Gpu &)> &scenario, const Setup &setup = {});

} // namespace dtc::standin::test
