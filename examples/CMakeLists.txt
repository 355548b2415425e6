add_executable(dtc-example-fit-line embed/FitLine.cc)
target_link_libraries(dtc-example-fit-line PRIVATE dtc_compiler dtc_options dtc_runtime)

add_executable(dtc-example-gather gather/Gather.cc)
target_link_libraries(dtc-example-gather PRIVATE dtc_compiler dtc_options dtc_runtime)
