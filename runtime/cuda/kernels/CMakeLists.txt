# Each .cu file becomes a module of PTX, and that a string in the library.
set(folder ${PROJECT_BINARY_DIR}/generated/runtime/cuda/kernels)
file(MAKE_DIRECTORY ${folder})
foreach(module Attention FlashBackward FlashForward Indexing Matmul Moves Windows)
  set(ptx ${folder}/${module}.ptx)
  add_custom_command(
    OUTPUT ${ptx} ${ptx}.inc
    COMMAND ${DTC_NVCC} -ptx -arch=sm_80 -std=c++20 --expt-relaxed-constexpr
            $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:--Werror=all-warnings>
            -I${PROJECT_SOURCE_DIR} -MD -MF ${ptx}.d ${CMAKE_CURRENT_SOURCE_DIR}/${module}.cu
            -o ${ptx}
    COMMAND ${CMAKE_COMMAND} -DFILE=${ptx} -P ${CMAKE_CURRENT_SOURCE_DIR}/Quote.cmake
    DEPENDS ${module}.cu Quote.cmake
    DEPFILE ${ptx}.d
    COMMAND_EXPAND_LISTS
    COMMENT "Compiling ${module}.cu to PTX")
  list(APPEND quoted ${ptx}.inc)
endforeach()

dtc_library(dtc_cuda_kernels
  SOURCES AttentionCalls.cc LibraryCalls.cc Modules.cc MoveCalls.cc SweepCalls.cc WindowCalls.cc
          ${quoted}
  PUBLIC dtc_format)
