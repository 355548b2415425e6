# The public Trainer. Linking this target brings in the whole runtime.
dtc_library(dtc_runtime
  SOURCES CallerTensors.cc Lockstep.cc Trainer.cc
  PUBLIC dtc_checkpoint dtc_executor dtc_format dtc_training
  PRIVATE dtc_aoa dtc_io dtc_state)
