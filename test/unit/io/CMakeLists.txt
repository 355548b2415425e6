dtc_unit_tests(dtc-io-tests
  SOURCES DataTest.cc FilesTest.cc RunTest.cc
  LINK dtc_checkpoint dtc_data dtc_io dtc_training)
