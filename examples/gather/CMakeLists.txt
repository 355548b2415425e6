cmake_minimum_required(VERSION 3.21)
project(dtc-example-gather LANGUAGES CXX)

find_package(dtc REQUIRED COMPONENTS compiler)

add_executable(dtc-example-gather Gather.cc)
target_link_libraries(dtc-example-gather PRIVATE dtc::compiler)
