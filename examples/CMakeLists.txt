add_executable(dtc-example-fit-line embed/FitLine.cc)
target_link_libraries(dtc-example-fit-line PRIVATE dtc_compiler dtc_options dtc_runtime)
