find_package(flatbuffers REQUIRED CONFIG)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

set(folder ${PROJECT_BINARY_DIR}/generated/runtime/format)
add_custom_command(
  OUTPUT ${folder}/Program_generated.h
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --gen-object-api --scoped-enums -o ${folder}
          ${CMAKE_CURRENT_SOURCE_DIR}/Program.fbs
  DEPENDS Program.fbs
  COMMENT "Generating the program schema")
add_custom_target(dtc_schema DEPENDS ${folder}/Program_generated.h)

dtc_library(dtc_format
  SOURCES Costs.cc Footprint.cc Program.cc Serialize.cc Tensor.cc Version.cc Windows.cc
  PUBLIC flatbuffers::flatbuffers
  PRIVATE ${XXHASH_LIBRARY})
add_dependencies(dtc_format dtc_schema)
target_include_directories(dtc_format SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_include_directories(dtc_format PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)

# A program's version changes by itself with any file that the compiler and runtime must agree on.
dtc_version_of(version GpuAbi.h KernelAbi.h Program.fbs Random.h)
set_source_files_properties(Version.cc PROPERTIES
  COMPILE_DEFINITIONS DTC_PROGRAM_VERSION="${version}")
