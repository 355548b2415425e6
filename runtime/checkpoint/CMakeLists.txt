find_package(nlohmann_json 3 REQUIRED CONFIG)

dtc_library(dtc_checkpoint
  SOURCES Checkpoint.cc Checksum.cc Export.cc Manifest.cc Save.cc
  PUBLIC dtc_format dtc_io
  PRIVATE dtc_comm nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
target_include_directories(dtc_checkpoint SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
