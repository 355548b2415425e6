find_package(Catch2 3 REQUIRED CONFIG)

# dtc_unit_tests(NAME SOURCES file... LINK target...) makes build/bin/NAME, a Catch2 program.
function(dtc_unit_tests name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE dtc_options Catch2::Catch2WithMain ${ARG_LINK})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()
