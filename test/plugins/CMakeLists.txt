add_library(dtc-faults MODULE Faults.cc)
target_link_libraries(dtc-faults PRIVATE dtc::plugin)
target_precompile_headers(dtc-faults REUSE_FROM dtc_precompiled)
set_target_properties(dtc-faults PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
