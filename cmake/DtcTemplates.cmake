# Outside MLIR's users, most of a file's time would go into std::format, JSON and the program's
# schema. So every target that has no precompiled header of its own gets this one.
find_package(flatbuffers REQUIRED CONFIG)
find_package(nlohmann_json 3 REQUIRED CONFIG)
set(header ${PROJECT_SOURCE_DIR}/cmake/Templates.h)
set(source ${PROJECT_BINARY_DIR}/generated/templates.cc)
file(CONFIGURE OUTPUT ${source} CONTENT "")
add_library(dtc_templates STATIC ${source})
target_link_libraries(dtc_templates
                      PRIVATE dtc_options flatbuffers::flatbuffers nlohmann_json::nlohmann_json)
add_dependencies(dtc_templates dtc_schema)
# By its relative name, so that nothing that ccache or the linter hashes names this folder.
target_precompile_headers(dtc_templates PRIVATE <cmake/Templates.h>)
target_compile_options(dtc_templates PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

# Files that share a precompiled header must agree in these.
set(DTC_TEMPLATE_FLAGS -fPIC -fopenmp -pthread)
target_compile_options(dtc_templates PRIVATE ${DTC_TEMPLATE_FLAGS})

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

# The CPU's kernels and the stand-ins have flags of their own, and an example must show which headers
# it needs.
set(DTC_WITHOUT_TEMPLATES "^dtc.(templates|kernels_|standin|example)")

function(dtc_share_templates)
  dtc_targets_in(targets "STATIC|EXECUTABLE" ${PROJECT_SOURCE_DIR})
  foreach(target IN LISTS targets)
    get_target_property(other ${target} PRECOMPILE_HEADERS_REUSE_FROM)
    if(NOT other AND NOT target MATCHES ${DTC_WITHOUT_TEMPLATES})
      target_precompile_headers(${target} REUSE_FROM dtc_templates)
      target_compile_options(${target} PRIVATE ${DTC_TEMPLATE_FLAGS})
      target_link_libraries(${target} PRIVATE dtc_templates)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL dtc_share_templates)
