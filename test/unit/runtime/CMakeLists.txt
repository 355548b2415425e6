dtc_unit_tests(dtc-runtime-tests
  SOURCES CommunicatorTest.cc DeviceTest.cc ExecutorTest.cc MeshTest.cc ProductTest.cc
          ProgramTest.cc
  LINK dtc_cpu dtc_runtime)

dtc_test(dtc-runtime-tests-on-8-ranks 120 ${MPIEXEC_EXECUTABLE} -n 8 ${DTC_TEST_MPI_FLAGS}
         $<TARGET_FILE:dtc-runtime-tests> --order decl "[wide]")
dtc_test(dtc-runtime-tests-fatal 60 ${MPIEXEC_EXECUTABLE} -n 2 ${DTC_TEST_MPI_FLAGS}
         $<TARGET_FILE:dtc-runtime-tests> "[fatal]")
set_tests_properties(dtc-runtime-tests-fatal PROPERTIES
  PASS_REGULAR_EXPRESSION "error: rank 1: the loop 'outer' needs more trips")
