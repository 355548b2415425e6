find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(dnnl REQUIRED CONFIG)

add_subdirectory(kernels)

dtc_library(dtc_cpu
  SOURCES Attention.cc CpuDevice.cc Features.cc Matmul.cc OneDnn.cc Pages.cc ScatterAdd.cc Sweep.cc
          TapeCopy.cc TopK.cc Transport.cc Windows.cc
  PUBLIC dtc_format
  PRIVATE dtc_comm dtc_kernels_baseline dtc_kernels_avx2 dtc_kernels_avx512 DNNL::dnnl
          OpenMP::OpenMP_CXX)
