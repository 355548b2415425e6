dtc_unit_tests(dtc-compiler-tests
  SOURCES ApiTest.cc ControlFlowTest.cc JobTest.cc LayoutTest.cc ManualTest.cc ModelTest.cc
          SearchTest.cc StrategyTest.cc TrainerTest.cc
  LINK dtc_compiler dtc_runtime dtc_search)

dtc_unit_tests(dtc-schedule-tests SOURCES ScheduleTest.cc LINK dtc_mlir dtc_passes)

dtc_unit_tests(dtc-prediction-tests
  SOURCES ClusterTest.cc PredictionTest.cc
  LINK dtc_compiler dtc_io dtc_prediction)
