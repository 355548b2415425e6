dtc_tablegen(dtc_passes_generated Passes.td Passes.h.inc "-gen-pass-decls -name=Dtc")

dtc_mlir_library(dtc_passes
  SOURCES
    Pipeline.cc
    analysis/BatchLayout.cc
    analysis/Layout.cc
    analysis/MatmulGeometry.cc
    analysis/StructuralKey.cc
    analysis/ValueLifetimes.cc
    device/Bufferize.cc
    device/Decompose.cc
    device/FoldAddends.cc
    device/FormSweeps.cc
    device/Fuse.cc
    device/FusionGroups.cc
    device/InlineFragments.cc
    device/KernelTable.cc
    device/LibraryLayouts.cc
    device/Places.cc
    device/PlanMemory.cc
    distribute/BucketReductions.cc
    distribute/DataParallel.cc
    distribute/Localize.cc
    distribute/ScheduleMicroBatches.cc
    model/BoundIndices.cc
    model/CheckModel.cc
    model/Freeze.cc
    model/KeyRandomness.cc
    step/ApplyOptimizer.cc
    step/Autodiff.cc
    step/BuildStartup.cc
    step/BuildStep.cc
    step/Clip.cc
    step/Regularize.cc
    support/Functions.cc
    support/StepEditor.cc
  PUBLIC dtc_dialects)
