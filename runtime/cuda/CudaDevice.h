// The CUDA back end, as the rest of dtc sees it. This header needs no toolkit.
#pragma once

#include "dtc/Error.h"

#include <cstdint>
#include <memory>

namespace dtc::format {
struct ProgramT;
} // namespace dtc::format

namespace dtc::runtime {

class Communicator;
class Device;

/// Automatic is NCCL, unless there is one rank or some ranks share a GPU.
enum class CudaTransport : std::uint8_t { Automatic, Nccl, Mpi };

/// All ranks have the same.
struct CudaOptions {
  bool usesGraphs = false;
  CudaTransport transport = CudaTransport::Automatic;

  bool operator==(const CudaOptions &) const = default;
};

/// The machine has no GPU at all, as opposed to one that dtc cannot use.
class NoGpu : public InputError {
public:
  using InputError::InputError;
};

/// Throws InputError, naming what is missing, unless this process can use its GPU.
void requireGpu();

/// All ranks call it together. `program` and `communicator` must outlive the device.
std::unique_ptr<Device> createCudaDevice(const format::ProgramT &program,
                                         Communicator &communicator, const CudaOptions &options);

} // namespace dtc::runtime
