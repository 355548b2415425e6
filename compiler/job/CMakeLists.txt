find_package(yaml-cpp REQUIRED CONFIG)

dtc_library(dtc_job
  SOURCES Entry.cc Hub.cc Job.cc Keys.cc MicroBatches.cc Schema.cc StrategySchema.cc
          TrainingSettings.cc YamlParser.cc YamlPrinter.cc
  PUBLIC dtc_format dtc_io
  PRIVATE yaml-cpp::yaml-cpp)
target_include_directories(dtc_job PUBLIC ${PROJECT_SOURCE_DIR}/compiler/include)
# Reading a job takes no time, and its many templates build much faster this way.
target_compile_options(dtc_job PRIVATE $<$<CONFIG:Release>:-O1>)
