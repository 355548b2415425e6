# The public Trainer. Linking this target brings in the whole runtime.
dtc_library(dtc_runtime
  SOURCES Trainer.cc
  PUBLIC dtc_executor dtc_format dtc_training
  PRIVATE dtc_aoa dtc_io dtc_state)
