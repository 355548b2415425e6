# Flags that every dtc target shares. Internal headers are included from the repository's root.
add_library(dtc_options INTERFACE)
target_include_directories(dtc_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(dtc_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
target_compile_options(dtc_options INTERFACE -Wall -Wextra -Wno-unused-parameter
                                             -Wno-missing-designated-field-initializers)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER MATCHES base_dir)
  # Assertions name their files, and nothing installed may name these folders. Under ccache's
  # base_dir the names are relative already.
  target_compile_options(dtc_options INTERFACE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                                               -fmacro-prefix-map=${PROJECT_BINARY_DIR}/=)
endif()

# dtc_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
function(dtc_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE dtc_options ${ARG_PRIVATE})
endfunction()

# dtc_targets_in(RESULT TYPES folder...) lists the targets in or under those folders whose type
# matches the regular expression TYPES.
function(dtc_targets_in result types)
  set(found "")
  foreach(folder IN LISTS ARGN)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_target_property(type ${target} TYPE)
      if(type MATCHES ${types})
        list(APPEND found ${target})
      endif()
    endforeach()
    get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
    dtc_targets_in(below ${types} ${children})
    list(APPEND found ${below})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# dtc_version_of(RESULT file...) gives dtc's version with a suffix that changes with those files.
function(dtc_version_of result)
  set(digest "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    string(SHA256 digest "${digest}${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  string(SUBSTRING ${digest} 0 12 digest)
  set(${result} ${PROJECT_VERSION}+${digest} PARENT_SCOPE)
endfunction()
