# ASan and UBSan, with every finding fatal. The objects also count their edges for libFuzzer, so one
# set of them serves both the tests and the fuzzers.
add_library(dtc_sanitizers INTERFACE)
file(RELATIVE_PATH ignored ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/cmake/Unsanitized.txt)
target_compile_options(dtc_sanitizers INTERFACE
  -O0 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
  -fsanitize-coverage=inline-8bit-counters,pc-table
  # With no absolute path, ccache's entries serve any checkout.
  -fsanitize-ignorelist=${ignored} -fdebug-compilation-dir=.
  # Files that share a precompiled header must agree in these.
  -fPIC -fopenmp -pthread)
target_link_options(dtc_sanitizers INTERFACE -fsanitize=address,undefined -pthread)
# ASan cannot see past the end of a view into a mapped file.
target_compile_definitions(dtc_sanitizers INTERFACE _GLIBCXX_ASSERTIONS)

# Most of a file's time would go into instrumenting std::format, JSON and the program's schema. With
# -fpch-codegen, all that their headers instantiate is compiled once, into this library.
find_package(flatbuffers REQUIRED CONFIG)
find_package(nlohmann_json 3 REQUIRED CONFIG)
set(header ${PROJECT_SOURCE_DIR}/cmake/Templates.h)
set(source ${PROJECT_BINARY_DIR}/generated/templates.cc)
file(CONFIGURE OUTPUT ${source} CONTENT "")
add_library(dtc_templates STATIC ${source})
target_link_libraries(dtc_templates PUBLIC dtc_sanitizers
                      PRIVATE dtc_options flatbuffers::flatbuffers nlohmann_json::nlohmann_json)
add_dependencies(dtc_templates dtc_schema)
target_precompile_headers(dtc_templates PRIVATE ${header})
target_compile_options(dtc_templates PRIVATE -fpch-codegen "SHELL:-Xclang -fno-pch-timestamp")
set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-Xclang;-building-pch-with-obj")

# As in DtcMlir.cmake, ccache hashes a .sum file in the place of the header's binary form.
set_target_properties(dtc_templates PROPERTIES CXX_COMPILER_LAUNCHER "")
set(digests "${flatbuffers_VERSION} ${nlohmann_json_VERSION}")
foreach(input ${header} ${PROJECT_SOURCE_DIR}/runtime/format/Program.fbs)
  file(SHA256 ${input} digest)
  string(APPEND digests " ${digest}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${input})
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/dtc_templates.dir/cmake_pch.hxx.pch.sum
     CONTENT "${digests}")

function(dtc_sanitize folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    # The CPU's kernels would take minutes to instrument, and work in pages that ASan does not guard.
    # The tests' own reference sums would take minutes to run. Left alone, both come from ccache.
    if(type MATCHES "STATIC|EXECUTABLE" AND NOT target MATCHES "^dtc_(templates|kernels_)|-tests$")
      target_precompile_headers(${target} REUSE_FROM dtc_templates)
      target_link_libraries(${target} PRIVATE dtc_templates)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    dtc_sanitize(${child})
  endforeach()
endfunction()
cmake_language(DEFER CALL dtc_sanitize ${PROJECT_SOURCE_DIR})
