if(NOT DTC_WITH_CUDA)
  dtc_library(dtc_cuda SOURCES NoToolkit.cc PUBLIC dtc_format)
  return()
endif()

find_package(Threads REQUIRED)

add_subdirectory(kernels)

dtc_library(dtc_cuda
  SOURCES Context.cc Convolutions.cc CudaDevice.cc EventStopwatch.cc GpuMemory.cc Launcher.cc
          Libraries.cc MpiLink.cc NcclLink.cc Products.cc Staging.cc Streams.cc Watchdog.cc
  PUBLIC dtc_format
  PRIVATE dtc_comm dtc_cpu dtc_cuda_headers dtc_cuda_kernels Threads::Threads ${CMAKE_DL_LIBS})

# Nothing links it. It is built so that it cannot go stale.
dtc_library(dtc_cuda_absent SOURCES NoToolkit.cc PUBLIC dtc_format)
