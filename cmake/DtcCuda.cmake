# Finds the CUDA toolkit. dtc links none of its libraries, so headers and tools are enough.
#
#   DTC_WITH_CUDA      whether the CUDA back end is built
#   dtc_cuda_headers   cuda.h, cublasLt.h and nccl.h, as system headers
#   DTC_NVCC, DTC_PTXAS   full paths
option(DTC_BUILD_CUDA "Build the CUDA back end, where there is a toolkit" ON)

# Sets `result` to the reason why the toolkit will not do, or to nothing.
function(dtc_find_cuda result)
  find_program(DTC_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT DTC_NVCC)
    set(${result} "no CUDA toolkit was found (set CUDA_HOME)" PARENT_SCOPE)
    return()
  endif()

  file(REAL_PATH ${DTC_NVCC} nvcc)
  cmake_path(SET root NORMALIZE ${nvcc}/../..)
  set(includes ${root}/include ${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
  find_program(DTC_PTXAS ptxas PATHS ${root}/bin NO_DEFAULT_PATH)
  find_path(DTC_CUDA_INCLUDE cuda.h PATHS ${includes} NO_DEFAULT_PATH)
  find_path(DTC_CUBLAS_INCLUDE cublasLt.h HINTS ${includes})
  find_path(DTC_NCCL_INCLUDE nccl.h HINTS ${includes} ENV NCCL_ROOT PATH_SUFFIXES include)

  set(variables DTC_PTXAS DTC_CUDA_INCLUDE DTC_CUBLAS_INCLUDE DTC_NCCL_INCLUDE)
  set(names ptxas cuda.h cublasLt.h nccl.h)
  foreach(variable name IN ZIP_LISTS variables names)
    if(NOT ${variable})
      set(${result} "the CUDA toolkit in ${root} lacks ${name}" PARENT_SCOPE)
      return()
    endif()
  endforeach()

  file(STRINGS ${DTC_CUDA_INCLUDE}/cuda.h version REGEX "^#define CUDA_VERSION 13[0-9][0-9][0-9]")
  if(NOT version)
    set(${result} "the CUDA toolkit in ${root} is not version 13" PARENT_SCOPE)
  endif()
endfunction()

set(dtc_no_cuda "")
if(DTC_BUILD_CUDA)
  dtc_find_cuda(dtc_no_cuda)
else()
  set(dtc_no_cuda "DTC_BUILD_CUDA is off")
endif()

if(dtc_no_cuda)
  set(DTC_WITH_CUDA OFF)
  message(NOTICE "dtc is built for the CPU only: ${dtc_no_cuda}.")
else()
  set(DTC_WITH_CUDA ON)
  add_library(dtc_cuda_headers INTERFACE)
  target_include_directories(dtc_cuda_headers SYSTEM INTERFACE
                             ${DTC_CUDA_INCLUDE} ${DTC_CUBLAS_INCLUDE} ${DTC_NCCL_INCLUDE})
endif()
