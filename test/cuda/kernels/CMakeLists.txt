find_package(Catch2 3 REQUIRED CONFIG)

add_executable(dtc-kernel-tests MovesTest.cc ProductsTest.cc)
target_link_libraries(dtc-kernel-tests PRIVATE
  Catch2::Catch2WithMain dtc_cpu dtc_cuda_kernels dtc_options dtc_runtime dtc_standin_cuda)
target_compile_options(dtc-kernel-tests PRIVATE $<$<CONFIG:Release>:-O1>)
dtc_test(dtc-kernel-tests 300 dtc-kernel-tests)

if(DTC_BUILD_COMPILER)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  dtc_test(cuda/kernels 600 ${Python_EXECUTABLE} -m pytest -q -n 2 ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cuda/kernels PROPERTIES
    ENVIRONMENT "DTC_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};DTC_PTXAS=${DTC_PTXAS}")
endif()
