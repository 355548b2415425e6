# What can be known of a job without running it.
dtc_mlir_library(dtc_plan
  SOURCES
    Advice.cc
    BufferContents.cc
    Charts.cc
    Draft.cc
    ExplainMemory.cc
    Figures.cc
    ModelOutline.cc
    Plan.cc
    PlanHtml.cc
    PlanJson.cc
    Report.cc
    Traffic.cc
  PUBLIC dtc_compiler dtc_prediction
  PRIVATE dtc_dialects dtc_io dtc_job dtc_lowering dtc_passes)

file(READ Page.css style)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/compiler/plan/Page.css.inc
     CONTENT "R\"css(\n@style@)css\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Page.css)

# The descriptions in clusters/ are built in, so they go wherever dtc does.
set(shipped "")
foreach(name a100 cpu h100)
  set(file ${PROJECT_SOURCE_DIR}/clusters/${name}.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND shipped "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/compiler/plan/ShippedClusters.inc
     CONTENT "@shipped@" @ONLY)

# How long a program would take on a cluster. It needs no MLIR.
dtc_library(dtc_prediction
  SOURCES Cluster.cc ClusterFile.cc Prediction.cc RateFitting.cc Timing.cc
  PUBLIC dtc_format
  PRIVATE dtc_comm dtc_cuda dtc_io dtc_job)
set_source_files_properties(ClusterFile.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
