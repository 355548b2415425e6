# FindMPI asks mpicc, which in a conda environment wants a compiler that may not be there.
find_path(MPI_INCLUDE_DIR mpi.h PATH_SUFFIXES openmpi openmpi/include REQUIRED)
find_library(MPI_LIBRARY mpi REQUIRED)

dtc_library(dtc_comm
  SOURCES Launcher.cc MpiCommunicator.cc OrderedAllReduce.cc SoloCommunicator.cc SparseAllReduce.cc
  PRIVATE dtc_format ${MPI_LIBRARY})
target_include_directories(dtc_comm SYSTEM PRIVATE ${MPI_INCLUDE_DIR})
target_compile_options(dtc_comm PRIVATE -fopenmp-simd)
