find_package(flatbuffers REQUIRED CONFIG)

set(folder ${PROJECT_BINARY_DIR}/generated/runtime/format)
add_custom_command(
  OUTPUT ${folder}/Program_generated.h
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --gen-object-api --scoped-enums -o ${folder}
          ${CMAKE_CURRENT_SOURCE_DIR}/Program.fbs
  DEPENDS Program.fbs
  COMMENT "Generating the program schema")

dtc_library(dtc_format
  SOURCES Tensor.cc ${folder}/Program_generated.h
  PUBLIC flatbuffers::flatbuffers)
target_include_directories(dtc_format PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
