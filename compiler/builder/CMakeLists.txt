dtc_mlir_library(dtc_builder
  SOURCES ControlFlow.cc Diagnostics.cc Graph.cc LayerOps.cc Model.cc ModelBuilder.cc ModelIr.cc
          PointwiseOps.cc Splits.cc TensorOps.cc TextLimits.cc WeightMatching.cc
          WindowOps.cc
  PUBLIC dtc_format
  PRIVATE dtc_aoa dtc_io dtc_train_dialect)
target_include_directories(dtc_builder PUBLIC ${PROJECT_SOURCE_DIR}/compiler/include)
