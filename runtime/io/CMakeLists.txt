find_package(nlohmann_json 3 REQUIRED CONFIG)

dtc_library(dtc_io
  SOURCES Box.cc Checksum.cc Convert.cc File.cc Glob.cc HostMemory.cc Json.cc LazyTensor.cc
          MappedFile.cc Safetensors.cc Shell.cc TensorListing.cc Text.cc TokenFile.cc
  PUBLIC dtc_format
  PRIVATE nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
target_include_directories(dtc_io SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
