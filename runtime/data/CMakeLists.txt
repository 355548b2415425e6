dtc_library(dtc_data
  SOURCES Batches.cc Data.cc Dataset.cc Shuffle.cc TensorRows.cc TokenRows.cc
  PUBLIC dtc_format
  PRIVATE dtc_io)
