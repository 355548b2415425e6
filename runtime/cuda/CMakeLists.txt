if(NOT DTC_WITH_CUDA)
  dtc_library(dtc_cuda SOURCES NoToolkit.cc PUBLIC dtc_format)
  return()
endif()

add_subdirectory(kernels)

dtc_library(dtc_cuda
  SOURCES Context.cc CudaDevice.cc Launcher.cc Libraries.cc MpiLink.cc NcclLink.cc Products.cc
          Staging.cc Streams.cc Watchdog.cc
  PUBLIC dtc_format
  PRIVATE dtc_comm dtc_cpu dtc_cuda_headers dtc_cuda_kernels ${CMAKE_DL_LIBS})
