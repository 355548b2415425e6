dtc_unit_tests(dtc-compiler-tests
  SOURCES ApiTest.cc JobTest.cc ModelTest.cc
  LINK dtc_compiler dtc_runtime)
