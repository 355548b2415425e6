# What `./dev lint` adds to the environment. It is large, and nothing else needs it.
name: dtc
channels:
  - conda-forge
dependencies:
  - clangdev=21 # Headers for Scope.cc
