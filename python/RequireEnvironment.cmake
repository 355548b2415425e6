# pip runs this before anything else, which would fail more obscurely.
if(NOT EXISTS "$ENV{CONDA_PREFIX}/lib/cmake/mlir")
  message(FATAL_ERROR
    "dtc is built, and runs, in the conda environment of its environment.yml, and that is not "
    "active. Clone dtc and put `./dev exec` before this command, as docs/python.md shows.")
endif()
