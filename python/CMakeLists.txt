# The package is python/dtc, and the module dtc._native that is built here.
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
# A wheel takes the environment's nanobind too, even from a virtual one, so that ccache knows it.
set(site lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
find_package(nanobind 2 REQUIRED CONFIG HINTS ${Python_SITELIB} PATH_SUFFIXES ${site}/nanobind/cmake)

nanobind_add_module(dtc-python NB_SUPPRESS_WARNINGS NB_DOMAIN dtc
  native/Builder.cc
  native/Compile.cc
  native/Gil.cc
  native/Models.cc
  native/Module.cc
  native/Ops.cc
  native/Tensors.cc
  native/Trainer.cc)
target_link_libraries(dtc-python PRIVATE dtc::compiler dtc_options)
set_source_files_properties(native/Module.cc PROPERTIES
  COMPILE_DEFINITIONS DTC_VERSION="${PROJECT_VERSION}")
set(DTC_WITHOUT_TEMPLATES "${DTC_WITHOUT_TEMPLATES}|^nanobind" PARENT_SCOPE)

# With this folder as PYTHONUSERBASE, Python finds the module, and the sources where they are.
set_target_properties(dtc-python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${site}/dtc)
add_custom_command(TARGET dtc-python POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E copy dtc.pth ${site})
file(CONFIGURE OUTPUT dtc.pth CONTENT "${CMAKE_CURRENT_SOURCE_DIR}\n")

# In a wheel, the package's folder is the prefix.
if(SKBUILD)
  set_target_properties(dtc-python PROPERTIES INSTALL_RPATH $ORIGIN/lib BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS dtc-python LIBRARY DESTINATION . COMPONENT python)
endif()
