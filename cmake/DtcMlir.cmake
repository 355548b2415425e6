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

# A precompiled header cuts a typical MLIR file from five seconds to one. It holds nothing of
# dtc's, so it is built once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cc CONTENT "")
add_library(dtc_precompiled OBJECT ${PROJECT_BINARY_DIR}/generated/empty.cc)
target_link_libraries(dtc_precompiled PRIVATE dtc_options dtc_mlir)
target_precompile_headers(dtc_precompiled PRIVATE <cmake/Precompiled.h>)
target_compile_options(dtc_precompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

# The header's binary form names this folder, so it stays out of ccache. For the files that use it,
# ccache hashes a .sum file in its place, and so finds them again from any other folder.
set_target_properties(dtc_precompiled PROPERTIES CXX_COMPILER_LAUNCHER "")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/dtc_precompiled.dir/cmake_pch.hxx.pch.sum
     CONTENT "MLIR ${LLVM_PACKAGE_VERSION}")

# Like dtc_library, for code that includes MLIR.
function(dtc_mlir_library name)
  dtc_library(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE dtc_mlir)
  target_precompile_headers(${name} REUSE_FROM dtc_precompiled)
endfunction()
