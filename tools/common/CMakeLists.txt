find_package(CLI11 2 REQUIRED CONFIG)

# Each program links the runtime itself, either shared or static.
dtc_library(dtc_cli
  SOURCES CommandLine.cc Fit.cc Handover.cc Process.cc Ranks.cc
  PUBLIC CLI11::CLI11 $<COMPILE_ONLY:dtc_format>
  PRIVATE ${MPI_LIBRARY})
target_include_directories(dtc_cli SYSTEM PRIVATE ${MPI_INCLUDE_DIR})
# Nothing refers to it, so it would never be taken from an archive.
target_sources(dtc_cli INTERFACE QuickStart.cc)

# The mpiexec that belongs to the MPI library. Where it is gone at run time, PATH is searched.
get_filename_component(mpi_folder ${MPI_LIBRARY} DIRECTORY)
find_program(DTC_MPIEXEC mpiexec HINTS ${mpi_folder}/../bin)
set_source_files_properties(Process.cc PROPERTIES
  COMPILE_DEFINITIONS DTC_MPIEXEC="${DTC_MPIEXEC}")
