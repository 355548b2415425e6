find_package(Catch2 3 REQUIRED CONFIG)
find_package(Python REQUIRED COMPONENTS Interpreter)

add_executable(dtc-standin-tests
  DriverTest.cc InstructionTest.cc KernelRulesTest.cc MatmulTest.cc NcclTest.cc Rig.cc)
target_link_libraries(dtc-standin-tests PRIVATE dtc_options Catch2::Catch2WithMain
                      dtc_standin_cuda dtc_standin_cublas dtc_standin_nccl)
# The work is in the stand-ins, and these files build several times faster so.
target_compile_options(dtc-standin-tests PRIVATE -O0)
dtc_test(dtc-standin-tests 300 dtc-standin-tests)

dtc_test(simulate 60 ${PROJECT_SOURCE_DIR}/test/cuda/simulate
         --libraries ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} --arch sm_86
         ${MPIEXEC_EXECUTABLE} -n 2 --allow-run-as-root --oversubscribe
         ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/probe.py)
set_tests_properties(simulate PROPERTIES
                     PASS_REGULAR_EXPRESSION "GPUs are simulated.*simulated sm_86.*simulated sm_86")
