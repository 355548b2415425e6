# Each example is a project of its own, for an installed dtc. Here it finds the targets of this build.
file(CONFIGURE OUTPUT ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/dtcConfig.cmake CONTENT "")
link_libraries(dtc_options)

add_subdirectory(ema)
add_subdirectory(embed)
add_subdirectory(gather)

target_precompile_headers(ema REUSE_FROM dtc_precompiled)
set_target_properties(ema PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
