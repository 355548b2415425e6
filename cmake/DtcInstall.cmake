# The package, for `cmake --install` and CPack. docs/install.md lists its components.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, within the prefix")
include(GNUInstallDirs)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dtc)
set(plugin_folder ${CMAKE_INSTALL_INCLUDEDIR}/dtc-plugin)

# dtc_install(NAME program...) installs dtc::NAME and those programs as the component NAME.
function(dtc_install name)
  # dtc's own libraries are found from wherever the prefix is, and the others where they were built.
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET dtc-${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  set_property(TARGET ${ARGN} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
  set_property(TARGET dtc-${name} ${ARGN} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  if(to_libraries STREQUAL ../lib)
    # CMake would leave an empty entry in the build's path, which means the working directory.
    set_property(TARGET dtc-${name} ${ARGN} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
  endif()

  install(TARGETS ${ARGN} COMPONENT ${name})
  install(TARGETS dtc-${name} EXPORT dtc-${name}
          LIBRARY COMPONENT ${name} NAMELINK_COMPONENT links
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT dtc-${name} NAMESPACE dtc:: DESTINATION ${config_folder} COMPONENT development)
  install(DIRECTORY ${name}/include/dtc TYPE INCLUDE COMPONENT development)
endfunction()

dtc_install(runtime dtc-run)
install(FILES LICENSE TYPE DOC COMPONENT runtime)

if(DTC_BUILD_COMPILER)
  dtc_install(compiler dtc dtc-lsp-server dtc-opt)
  foreach(header IN LISTS DTC_PLUGIN_HEADERS)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION ${plugin_folder}/${folder} COMPONENT development)
  endforeach()
  install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/dialects DESTINATION ${plugin_folder}
          COMPONENT development FILES_MATCHING PATTERN *.h.inc)
  install(FILES ${DTC_PLUGIN_STAMP} DESTINATION ${plugin_folder} COMPONENT development)
endif()

find_library(DTC_LIBSTDCXX libstdc++.so.6)
cmake_path(GET DTC_LIBSTDCXX PARENT_PATH libstdcxx_folder)
configure_package_config_file(cmake/dtcConfig.cmake.in package/dtcConfig.cmake
  INSTALL_DESTINATION ${config_folder}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_LIBDIR plugin_folder
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/dtcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${config_folder} COMPONENT development)

set(CPACK_GENERATOR TGZ)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
if(NOT DTC_BUILD_COMPILER)
  set(CPACK_PACKAGE_NAME dtc-runtime)
endif()
include(CPack)
