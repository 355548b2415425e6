dtc_mlir_library(dtc_lowering
  SOURCES
    ../Lowering.cc
    Addresses.cc
    Arithmetic.cc
    Commands.cc
    CommunicationCommands.cc
    HostBuilder.cc
    HostCode.cc
    HostKernel.cc
    LibraryCommands.cc
    NativeImage.cc
  PUBLIC dtc_format dtc_passes)
