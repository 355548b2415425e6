cmake_minimum_required(VERSION 3.21)
project(dtc-example-ema LANGUAGES CXX)

find_package(dtc REQUIRED COMPONENTS plugin)

add_library(ema MODULE Ema.cc)
target_link_libraries(ema PRIVATE dtc::plugin)
set_target_properties(ema PROPERTIES PREFIX "")

# The test needs lit and FileCheck. LLVM keeps the latter off the PATH.
find_program(EMA_LIT lit HINTS ${dtc_MLIR_INCLUDE_DIR}/../bin)
find_program(EMA_FILECHECK FileCheck HINTS ${dtc_MLIR_INCLUDE_DIR}/.. PATH_SUFFIXES libexec/llvm bin)
enable_testing()
add_test(NAME ema COMMAND ${EMA_LIT} --verbose ${PROJECT_SOURCE_DIR}/test -Dscratch=${PROJECT_BINARY_DIR}/test
         -Dplugin=$<TARGET_FILE:ema> -Ddtc_opt=$<TARGET_FILE:dtc::opt> -Dfilecheck=${EMA_FILECHECK})
