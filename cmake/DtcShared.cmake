# The shared libraries that users link, each made of the objects of many static ones.
set(DTC_SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# dtc_shared_library(NAME FOLDERS folder... [PUBLIC target...]) makes dtc::NAME, with every
# dtc_library under those folders and the public headers in NAME/include.
function(dtc_shared_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;PUBLIC" ${ARGN})
  dtc_targets_in(parts STATIC_LIBRARY ${ARG_FOLDERS})
  list(REMOVE_ITEM parts dtc_cuda_absent)
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

  set(target dtc-${name})
  add_library(${target} SHARED ${objects})
  add_library(dtc::${name} ALIAS ${target})
  # The archives come last and so add no code. They bring the third-party libraries.
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${parts})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${name}/include>)

  set(exports ${PROJECT_SOURCE_DIR}/cmake/Exports.map)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},-Bsymbolic-functions,--no-undefined,--as-needed)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} LINK_DEPENDS ${exports} SOVERSION ${DTC_SOVERSION}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()
