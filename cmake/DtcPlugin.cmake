# dtc::plugin, for passes from outside. dtcConfig.cmake.in has its installed form.
file(GLOB DTC_PLUGIN_HEADERS RELATIVE ${PROJECT_SOURCE_DIR} dialects/*/*.h)
list(APPEND DTC_PLUGIN_HEADERS passes/Plugin.h)
foreach(helper ExactOptions Functions StepEditor StepParts)
  list(APPEND DTC_PLUGIN_HEADERS passes/support/${helper}.h)
endforeach()

# These headers are not stable, so each plugin is stamped with those that it was built from.
file(GLOB declarations RELATIVE ${PROJECT_SOURCE_DIR} dialects/*/*.td)
dtc_version_of(DTC_PLUGIN_VERSION ${DTC_PLUGIN_HEADERS} ${declarations})
set(DTC_PLUGIN_STAMP ${PROJECT_BINARY_DIR}/generated/PluginStamp.cc)
configure_file(cmake/PluginStamp.cc.in ${DTC_PLUGIN_STAMP} @ONLY)
set_source_files_properties(compiler/Plugins.cc TARGET_DIRECTORY dtc_compiler PROPERTIES
  COMPILE_DEFINITIONS DTC_PLUGIN_VERSION="${DTC_PLUGIN_VERSION}")

add_library(dtc_plugin INTERFACE)
add_library(dtc::plugin ALIAS dtc_plugin)
target_sources(dtc_plugin INTERFACE ${DTC_PLUGIN_STAMP})
target_link_libraries(dtc_plugin INTERFACE dtc_mlir dtc_options dtc::compiler)
