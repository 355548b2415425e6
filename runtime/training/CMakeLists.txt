find_package(nlohmann_json 3 REQUIRED CONFIG)
find_package(Threads REQUIRED)

dtc_library(dtc_training
  SOURCES Breaks.cc EventFile.cc MetricsLog.cc Progress.cc Reporter.cc Resume.cc RunFolder.cc
          Summary.cc Training.cc
  PUBLIC dtc_io
  PRIVATE dtc_checkpoint dtc_data dtc_executor dtc_profile dtc_state nlohmann_json::nlohmann_json
          Threads::Threads)
