add_subdirectory(dist)
add_subdirectory(exec)
add_subdirectory(train)

add_library(dtc_dialects INTERFACE)
target_link_libraries(dtc_dialects INTERFACE dtc_dist_dialect dtc_exec_dialect dtc_train_dialect)
