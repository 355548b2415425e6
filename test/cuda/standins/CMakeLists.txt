# Strict stand-ins for NVIDIA's libraries, under their sonames, in build/standins.

# dtc_standin(TARGET NAME SOVERSION source...) makes libNAME.so.SOVERSION, which exports only what
# the real header declares.
function(dtc_standin target name soversion)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PUBLIC dtc_cuda_headers PRIVATE dtc_options dtc_standin_core)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${soversion}
                                             CXX_VISIBILITY_PRESET hidden)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  add_dependencies(dtc_standins ${target})
endfunction()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
add_compile_options(-fno-math-errno -ffp-contract=off)
add_custom_target(dtc_standins)

add_library(dtc_standin_core SHARED
  core/Context.cc core/Graph.cc core/Memory.cc core/PinnedWatch.cc core/Ranges.cc core/Report.cc
  core/Scheduler.cc core/Settings.cc)
target_link_libraries(dtc_standin_core PRIVATE dtc_options)

dtc_standin(dtc_standin_cuda cuda 1
  driver/Allocations.cc driver/Copies.cc driver/Devices.cc driver/Graphs.cc driver/Kernels.cc
  driver/Streams.cc
  ptx/BitOps.cc ptx/ControlOps.cc ptx/FloatOps.cc ptx/IntegerOps.cc ptx/Launch.cc ptx/Lexer.cc
  ptx/MemoryOps.cc ptx/MoveOps.cc ptx/Names.cc ptx/PackRegisters.cc ptx/Parser.cc ptx/Spaces.cc
  ptx/Statement.cc ptx/Warp.cc ptx/WarpOps.cc)
dtc_standin(dtc_standin_cublas cublasLt 13
  cublas/Descriptors.cc cublas/Matmul.cc cublas/Problem.cc cublas/Product.cc)
dtc_standin(dtc_standin_nccl nccl 2
  nccl/Board.cc nccl/Communicator.cc nccl/Exchange.cc nccl/Groups.cc nccl/Part.cc)

add_subdirectory(tests)
