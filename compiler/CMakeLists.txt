add_subdirectory(interpreter)
add_subdirectory(builder)
add_subdirectory(codegen)
add_subdirectory(job)
add_subdirectory(library)

# The compiler's public API: the headers in include/dtc.
dtc_mlir_library(dtc_compiler
  SOURCES Compile.cc PassDump.cc PassSettings.cc Preparation.cc
  PUBLIC dtc_models
  PRIVATE dtc_data dtc_dialects dtc_lowering dtc_passes)
