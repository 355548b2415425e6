add_subdirectory(interpreter)
add_subdirectory(builder)
add_subdirectory(check)
add_subdirectory(codegen)
add_subdirectory(job)
add_subdirectory(library)
add_subdirectory(plan)
add_subdirectory(search)

# The compiler's public API: the headers in include/dtc.
dtc_mlir_library(dtc_compiler
  SOURCES Compilation.cc Compile.cc CustomPasses.cc MicroBatchWarnings.cc PassDump.cc
          PassSettings.cc Plugins.cc Preparation.cc RowCoupling.cc
  PUBLIC dtc_models
  PRIVATE dtc_data dtc_dialects dtc_lowering dtc_passes ${CMAKE_DL_LIBS})
