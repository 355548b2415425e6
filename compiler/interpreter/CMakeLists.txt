dtc_mlir_library(dtc_interpreter
  SOURCES Batch.cc Frame.cc Interpreter.cc Memory.cc Mesh.cc Pieces.cc Rank.cc Rendezvous.cc
          Tensor.cc ops/BufferOps.cc ops/CommunicationOps.cc ops/ControlOps.cc ops/LayerOps.cc
          ops/PointwiseOps.cc ops/StatisticOps.cc ops/StructureOps.cc ops/TensorOps.cc
          ops/UpdateOps.cc ops/WindowOps.cc
  PUBLIC dtc_passes)

add_subdirectory(checks)
