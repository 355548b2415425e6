cmake_minimum_required(VERSION 3.21)
project(dtc-example-embed LANGUAGES CXX)

find_package(dtc REQUIRED COMPONENTS compiler)

add_executable(dtc-example-fit-line FitLine.cc)
target_link_libraries(dtc-example-fit-line PRIVATE dtc::compiler)
