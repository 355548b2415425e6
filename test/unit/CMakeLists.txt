find_package(Catch2 3 REQUIRED CONFIG)
find_package(MPI REQUIRED COMPONENTS C)

set(DTC_TEST_MPI_FLAGS --allow-run-as-root --oversubscribe --bind-to none
                       --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,sm)
set(DTC_TEST_RANKS 2 3)
if(DTC_SANITIZE)
  set(DTC_TEST_RANKS 3)
endif()

# dtc_unit_tests(NAME SOURCES file... LINK target...) makes build/bin/NAME, a Catch2 program.
# Its cases that are tagged "[.mpi]" run under mpiexec, on two ranks and on three.
function(dtc_unit_tests name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE dtc_options Catch2::Catch2WithMain ${ARG_LINK})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)

  dtc_test(${name} 300 ${name})
  foreach(ranks IN LISTS DTC_TEST_RANKS)
    dtc_test(${name}-on-${ranks}-ranks 120 ${MPIEXEC_EXECUTABLE} -n ${ranks} ${DTC_TEST_MPI_FLAGS}
             $<TARGET_FILE:${name}> --order decl --allow-running-no-tests "[mpi]")
  endforeach()
endfunction()

add_subdirectory(runtime)
add_subdirectory(io)
if(DTC_BUILD_COMPILER)
  add_subdirectory(compiler)
endif()
