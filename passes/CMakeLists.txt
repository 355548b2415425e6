dtc_tablegen(dtc_passes_generated Passes.td Passes.h.inc "-gen-pass-decls -name=Dtc")
dtc_tablegen(dtc_segments_generated distribute/Segments.td Segments.h.inc
  "-gen-pass-decls -name=Segment")
dtc_tablegen(dtc_stages_generated pipeline/Stages.td pipeline/Stages.h.inc
  "-gen-pass-decls -name=Stage")
dtc_tablegen(dtc_verify_generated verify/Verify.td verify/Verify.h.inc
  "-gen-pass-decls -name=Verify")

dtc_mlir_library(dtc_passes
  SOURCES
    Pipeline.cc
    analysis/BatchLayout.cc
    analysis/Convolution.cc
    analysis/KernelPlan.cc
    analysis/Layout.cc
    analysis/MatmulGeometry.cc
    analysis/StructuralKey.cc
    analysis/ValueLifetimes.cc
    device/BufferLives.cc
    device/Bufferize.cc
    device/CommandBuilder.cc
    device/Decompose.cc
    device/FoldAddends.cc
    device/FormSweeps.cc
    device/Fuse.cc
    device/FusionGroups.cc
    device/InFlight.cc
    device/InlineFragments.cc
    device/KernelTable.cc
    device/LibraryLayouts.cc
    device/Places.cc
    device/PlanMemory.cc
    distribute/BucketReductions.cc
    distribute/Buckets.cc
    distribute/DataParallel.cc
    distribute/FormSegments.cc
    distribute/Localize.cc
    distribute/Timeline.cc
    model/BoundIndices.cc
    model/CheckModel.cc
    model/Freeze.cc
    model/KeyRandomness.cc
    pipeline/AssignStages.cc
    pipeline/Balance.cc
    pipeline/Messages.cc
    pipeline/Needs.cc
    pipeline/PartFragments.cc
    pipeline/Penalties.cc
    pipeline/Repeater.cc
    pipeline/Schedule.cc
    pipeline/ScheduleMicroBatches.cc
    pipeline/SplitStages.cc
    pipeline/Units.cc
    precision/Amp.cc
    precision/CastInsertion.cc
    precision/Casts.cc
    precision/DeferredWidening.cc
    precision/FactorNorms.cc
    precision/LossScaling.cc
    precision/LowValues.cc
    precision/NarrowGradients.cc
    precision/OpLists.cc
    precision/PlaceCasts.cc
    precision/StoreLowParameters.cc
    precision/Widening.cc
    recompute/Budget.cc
    recompute/Checkpoints.cc
    recompute/Fragments.cc
    recompute/Ladder.cc
    recompute/Recompute.cc
    recompute/Rewrite.cc
    rewrites/Asp.cc
    rewrites/Dgc.cc
    rewrites/KeepGradientsLocal.cc
    rewrites/Lamb.cc
    rewrites/Lars.cc
    rewrites/LocalSgd.cc
    rewrites/Masks.cc
    rewrites/MergeGradients.cc
    rewrites/TrustRatios.cc
    step/ApplyOptimizer.cc
    step/Autodiff.cc
    step/BuildStartup.cc
    step/BuildStep.cc
    step/Clip.cc
    step/Regularize.cc
    step/ReverseSweep.cc
    step/Statistics.cc
    support/Decomposition.cc
    support/ExactOptions.cc
    support/Functions.cc
    support/OpFacts.cc
    support/Origins.cc
    support/Regions.cc
    support/StepEditor.cc
    support/StepParts.cc
    verify/Communication.cc
    verify/Facts.cc
    verify/Play.cc
    verify/Trace.cc
    verify/VerifyCommunication.cc
  PUBLIC dtc_dialects)

add_subdirectory(partition)
