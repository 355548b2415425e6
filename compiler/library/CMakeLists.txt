dtc_library(dtc_models
  SOURCES Config.cc Gpt2.cc HuggingFace.cc LanguageModel.cc Llama.cc Mlp.cc Rotary.cc
  PUBLIC dtc_builder dtc_job)
target_compile_options(dtc_models PRIVATE $<$<CONFIG:Release>:-O1>)
