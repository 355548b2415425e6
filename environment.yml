name: dtc
channels:
  - conda-forge
dependencies:
  # Toolchain
  - mlir=21.1.8
  - llvmdev=21.1.8
  - clangxx=21
  - clang-tools=21
  - compiler-rt=21
  - lld=21
  - gxx_linux-64=14
  - cmake
  - ninja
  - ccache
  - zlib
  - zstd
  - libxml2-devel
  # Runtime
  - onednn=*=omp*
  - llvm-openmp
  - _openmp_mutex=*=*_llvm # dtc and oneDNN must share one thread pool
  - openmpi
  - flatbuffers
  - nlohmann_json
  - xxhash
  # Job files and command lines
  - yaml-cpp
  - cli11
  # The Python package
  - python=3.12
  - pip
  - nanobind
  - scikit-build-core
  # Tests and linters
  - catch2
  - lit
  - pytest
  - pytest-xdist
  - numpy
  - markdown-it-py
  - pyyaml
  - safetensors
  - pytorch-cpu
  - transformers
  - ruff
  - mypy
