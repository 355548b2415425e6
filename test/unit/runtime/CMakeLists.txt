dtc_unit_tests(dtc-runtime-tests
  SOURCES CommunicatorTest.cc DeviceTest.cc ExecutorTest.cc ProductTest.cc ProgramTest.cc
  LINK dtc_cpu dtc_runtime)
