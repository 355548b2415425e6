// Cases tagged "[device]" are the conformance suite. They run on the CPU, unless DTC_TEST_DEVICE is
// cuda, or cuda-mpi for that transport. Those also tagged "[heavy]" are slow on a simulated GPU.
#pragma once

#include "runtime/cuda/CudaDevice.h"
#include "runtime/format/Program_generated.h"

#include <cstdlib>
#include <string_view>

namespace dtc::test {

inline std::string_view testedDevice() {
  const char *name = std::getenv("DTC_TEST_DEVICE");
  return name != nullptr ? name : "cpu";
}

inline bool testsCuda() { return testedDevice() != "cpu"; }

inline format::Target testedTarget() {
  return testsCuda() ? format::Target::Cuda : format::Target::Cpu;
}

inline runtime::CudaOptions testedCudaOptions() {
  return {.transport = testedDevice() == "cuda-mpi" ? runtime::CudaTransport::Mpi
                                                    : runtime::CudaTransport::Automatic};
}

} // namespace dtc::test
