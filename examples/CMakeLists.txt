# Each example is a project of its own, for an installed dtc. Here it finds the targets of this build.
file(CONFIGURE OUTPUT ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/dtcConfig.cmake CONTENT "")
link_libraries(dtc_options)

add_subdirectory(embed)
add_subdirectory(gather)
