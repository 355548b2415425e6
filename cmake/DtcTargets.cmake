# Flags that every dtc target shares. Internal headers are included from the repository's root.
add_library(dtc_options INTERFACE)
target_include_directories(dtc_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(dtc_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_compile_options(dtc_options INTERFACE -Wall -Wextra -Wno-unused-parameter
                                             -Wno-missing-designated-field-initializers)

# dtc_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
function(dtc_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE dtc_options ${ARG_PRIVATE})
endfunction()
