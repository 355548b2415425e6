add_executable(dtc
  Calibrate.cc
  CalibrateKernels.cc
  CalibrateLinks.cc
  Check.cc
  Compile.cc
  JobFlags.cc
  Plan.cc
  Search.cc
  Train.cc
  dtc.cc)
target_link_libraries(dtc PRIVATE dtc::compiler dtc_cli dtc_options)
target_compile_definitions(dtc PRIVATE DTC_VERSION="${PROJECT_VERSION}")
# `dtc train` ends by starting dtc-run.
add_dependencies(dtc dtc-run)
