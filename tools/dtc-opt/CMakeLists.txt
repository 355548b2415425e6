add_executable(dtc-opt dtc-opt.cc)
add_executable(dtc::opt ALIAS dtc-opt)
target_link_libraries(dtc-opt PRIVATE dtc::compiler dtc_mlir dtc_options)
