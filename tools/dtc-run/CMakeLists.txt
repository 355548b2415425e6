add_executable(dtc-run Board.cc Deadline.cc Supervisor.cc dtc-run.cc)
# It holds its own copy of the runtime, so it is one file to take to a cluster.
target_link_libraries(dtc-run PRIVATE dtc_cli dtc_options dtc_runtime dtc_trial)
