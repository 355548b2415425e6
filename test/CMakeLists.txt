# dtc_test(NAME SECONDS command...)
function(dtc_test name seconds)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${seconds}
    # UCX, which Open MPI links, otherwise takes 0.4 s to patch each process that starts. A real GPU
    # would become the default device.
    ENVIRONMENT_MODIFICATION "UCX_MEM_MMAP_HOOK_MODE=set:none;CUDA_VISIBLE_DEVICES=set:-1")
  if(DTC_SANITIZE)
    set(settings UBSAN_OPTIONS=set:print_stacktrace=1
                 "LSAN_OPTIONS=set:suppressions='${PROJECT_SOURCE_DIR}/test/leaks.supp'")
    if(ARGV2 STREQUAL MPIEXEC_EXECUTABLE)
      # Open MPI would overwrite ASan's mmap with its own, and it leaks.
      list(APPEND settings OMPI_MCA_memory=set:^patcher ASAN_OPTIONS=set:detect_leaks=0)
    endif()
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION ${settings})
  endif()
endfunction()

add_subdirectory(unit)
add_subdirectory(fuzz)
if(DTC_WITH_CUDA)
  add_subdirectory(cuda/standins)
  add_subdirectory(cuda/kernels)
endif()

if(DTC_BUILD_COMPILER)
  add_subdirectory(install/runner)
  target_link_libraries(dtc-example-runner PRIVATE dtc_options)
  add_subdirectory(plugins)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  find_program(DTC_LIT lit REQUIRED)
  find_program(DTC_FILECHECK FileCheck HINTS ${LLVM_INSTALL_PREFIX}/libexec/llvm REQUIRED)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  dtc_test(lit 900 ${DTC_LIT} --succinct --verbose --timeout 300 ${CMAKE_CURRENT_BINARY_DIR})

  dtc_test(install 900 ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/install)
  set_tests_properties(install PROPERTIES ENVIRONMENT DTC_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

  # A test may start eight ranks, so more workers would gain little.
  set(workers -n auto --maxprocesses 4 --dist worksteal)
  set(suites e2e random)
  if(DTC_WITH_CUDA)
    list(APPEND suites cuda/pack)
  endif()
  if(DTC_BUILD_PYTHON)
    list(APPEND suites docs python torch)
  else()
    list(APPEND workers --ignore ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_tokenize.py)
  endif()
  # Each worker would import PyTorch's exporter, and the models, for itself.
  set(torch_options -n 0)
  foreach(suite IN LISTS suites)
    dtc_test(${suite} 1800 ${Python_EXECUTABLE} -m pytest -q ${workers} ${${suite}_options}
             ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
    set_tests_properties(${suite} PROPERTIES ENVIRONMENT
      "DTC_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONUSERBASE=${PROJECT_BINARY_DIR}/python")
  endforeach()
  # These fill the cores by themselves.
  set_tests_properties(lit e2e random PROPERTIES RUN_SERIAL ON)
endif()
