find_package(MLIR 21.1 REQUIRED CONFIG)

add_library(dtc_mlir INTERFACE)
target_include_directories(dtc_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(dtc_mlir INTERFACE MLIR LLVM)
# The heavy work happens inside libMLIR and libLLVM, and -O1 builds their templates much faster.
target_compile_options(dtc_mlir INTERFACE $<$<CONFIG:Release>:-O1>)

# dtc_tablegen(TARGET FILE.td OUTPUT "flags" [OUTPUT "flags"]...)
# Outputs appear under generated/, in the folder of the calling CMakeLists.txt.
function(dtc_tablegen target source)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN name flags)
    separate_arguments(flags)
    set(output ${PROJECT_BINARY_DIR}/generated/${folder}/${name})
    add_custom_command(
      OUTPUT ${output}
      COMMAND mlir-tblgen ${flags} -I${PROJECT_SOURCE_DIR} ${includes} --write-if-changed
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output} -d ${output}.d
      DEPENDS ${source}
      DEPFILE ${output}.d
      COMMENT "Generating ${folder}/${name}")
    list(APPEND outputs ${output})
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
  add_dependencies(dtc_mlir ${target})
endfunction()

# dtc_precompiled_header(TARGET HEADER [FILE...]), where the files are those of dtc's that it is made from.
function(dtc_precompiled_header target header)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cc CONTENT "")
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/generated/empty.cc)
  target_link_libraries(${target} PRIVATE dtc_options dtc_mlir)
  target_precompile_headers(${target} PRIVATE <${header}>)
  target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp"
                                           -fmacro-prefix-map=${PROJECT_BINARY_DIR}/=)

  # The header's binary form names this folder, so it stays out of ccache. For the files that use it,
  # ccache hashes a .sum file in its place, and so finds them again from any other folder.
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "")
  set(digests "MLIR ${LLVM_PACKAGE_VERSION}")
  foreach(input IN LISTS ARGN)
    file(SHA256 ${input} digest)
    string(APPEND digests " ${digest}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum
       CONTENT "${digests}")
endfunction()

# These spare a typical file five seconds in MLIR's headers, and two in the dialects'.
file(GLOB dialect_sources CONFIGURE_DEPENDS cmake/Dialects.h dialects/*/*.h dialects/*/*.td)
dtc_precompiled_header(dtc_precompiled cmake/Precompiled.h)
dtc_precompiled_header(dtc_precompiled_dialects cmake/Dialects.h ${dialect_sources})

# Like dtc_library, for code that includes MLIR.
function(dtc_mlir_library name)
  dtc_library(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE dtc_mlir)
  if(name MATCHES "_dialect$")
    target_precompile_headers(${name} REUSE_FROM dtc_precompiled)
  else()
    target_precompile_headers(${name} REUSE_FROM dtc_precompiled_dialects)
  endif()
endfunction()
