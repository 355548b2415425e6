find_package(nlohmann_json 3 REQUIRED CONFIG)

dtc_library(dtc_io
  SOURCES Convert.cc File.cc Glob.cc Json.cc MappedFile.cc Safetensors.cc TensorListing.cc
          TokenFile.cc
  PUBLIC dtc_format
  PRIVATE nlohmann_json::nlohmann_json)

# Apart, so that reading files does not need the executor.
dtc_library(dtc_weights
  SOURCES Weights.cc
  PRIVATE dtc_executor dtc_io)
