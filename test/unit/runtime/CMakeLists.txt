dtc_unit_tests(dtc-runtime-tests
  SOURCES CommunicatorTest.cc DeviceTest.cc ExecutorTest.cc MeshTest.cc ProductTest.cc
          ProgramTest.cc WindowTest.cc
  LINK dtc_cpu dtc_runtime MPI::MPI_C)

if(NOT DTC_SANITIZE)
  dtc_test(dtc-runtime-tests-on-8-ranks 120 ${MPIEXEC_EXECUTABLE} -n 8 ${DTC_TEST_MPI_FLAGS}
           $<TARGET_FILE:dtc-runtime-tests> --order decl "[wide]")
endif()
foreach(case own-mpi lost-rank)
  dtc_test(dtc-runtime-tests-${case} 60 ${MPIEXEC_EXECUTABLE} -n 2 ${DTC_TEST_MPI_FLAGS}
           $<TARGET_FILE:dtc-runtime-tests> "[${case}]")
endforeach()
# The launcher ends the lost rank, and calls that a failure.
set_tests_properties(dtc-runtime-tests-lost-rank PROPERTIES
  PASS_REGULAR_EXPRESSION "All tests passed")

# dtc_cuda_conformance(NAME DEVICE RANKS CASES simulate's options...)
function(dtc_cuda_conformance name device ranks cases)
  dtc_test(cuda-conformance-${name} 300
           ${PROJECT_SOURCE_DIR}/test/cuda/simulate --libraries ${PROJECT_BINARY_DIR}/standins ${ARGN}
           ${MPIEXEC_EXECUTABLE} -n ${ranks} ${DTC_TEST_MPI_FLAGS}
           $<TARGET_FILE:dtc-runtime-tests> --order decl ${cases})
  set_tests_properties(cuda-conformance-${name} PROPERTIES ENVIRONMENT DTC_TEST_DEVICE=${device})
endfunction()

if(DTC_WITH_CUDA)
  target_sources(dtc-runtime-tests PRIVATE WatchdogTest.cc)
  dtc_cuda_conformance(alone cuda 1 "[device]~[heavy]~[.]")
  dtc_cuda_conformance(no-epilogues cuda 1 "*bias*" --matmul no-epilogues)
  dtc_cuda_conformance(no-algorithms cuda 1 "*any groups" --matmul none)
  dtc_cuda_conformance(nccl cuda 4 "[device][mpi]" --order random)
  dtc_cuda_conformance(mpi cuda-mpi 4 "[device][mpi]")
endif()
