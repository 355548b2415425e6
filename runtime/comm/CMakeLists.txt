# FindMPI asks mpicc, which in a conda environment wants a compiler that may not be there.
find_path(MPI_INCLUDE_DIR mpi.h PATH_SUFFIXES openmpi openmpi/include REQUIRED)
find_library(MPI_LIBRARY mpi REQUIRED)

dtc_library(dtc_comm
  SOURCES Channel.cc Launcher.cc MeshGroups.cc MpiCommunicator.cc Requests.cc RollCall.cc
          Segments.cc SoloCommunicator.cc SparseAllReduce.cc Summands.cc Waiter.cc World.cc
  PUBLIC dtc_format
  PRIVATE ${MPI_LIBRARY})
target_include_directories(dtc_comm SYSTEM PRIVATE ${MPI_INCLUDE_DIR})
target_compile_options(dtc_comm PRIVATE -fopenmp-simd)
