# The mpiexec that belongs to the MPI library. Where it is gone at run time, PATH is searched.
get_filename_component(mpi_folder ${MPI_LIBRARY} DIRECTORY)
find_program(DTC_MPIEXEC mpiexec HINTS ${mpi_folder}/../bin)

add_executable(dtc-run Board.cc Deadline.cc StopSignals.cc Supervisor.cc dtc-run.cc)
target_link_libraries(dtc-run PRIVATE dtc_checkpoint dtc_cli dtc_comm dtc_options dtc_training)
set_source_files_properties(Supervisor.cc PROPERTIES
  COMPILE_DEFINITIONS DTC_MPIEXEC="${DTC_MPIEXEC}")
