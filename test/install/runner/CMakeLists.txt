cmake_minimum_required(VERSION 3.21)
project(dtc-runner LANGUAGES CXX)

find_package(dtc REQUIRED COMPONENTS runtime)

add_executable(dtc-example-runner Runner.cc)
target_link_libraries(dtc-example-runner PRIVATE dtc::runtime)
