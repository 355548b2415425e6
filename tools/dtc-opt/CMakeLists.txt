add_executable(dtc-opt dtc-opt.cc)
target_link_libraries(dtc-opt PRIVATE dtc::compiler dtc_mlir dtc_options)
