find_package(nlohmann_json 3 REQUIRED CONFIG)
find_package(Threads REQUIRED)

dtc_library(dtc_checkpoint
  SOURCES Checkpoint.cc CheckpointWriter.cc Export.cc Manifest.cc Restore.cc
  PUBLIC dtc_format dtc_io
  PRIVATE dtc_aoa dtc_comm dtc_executor dtc_state nlohmann_json::nlohmann_json Threads::Threads)
