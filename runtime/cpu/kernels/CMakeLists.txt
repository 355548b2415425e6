# dtc_cpu_kernels(ISA LANES flag...) builds the kernels for one instruction set. They are optimized
# in every configuration: a shared inline function left out of line could be linked into code that
# runs on a CPU without those instructions.
function(dtc_cpu_kernels isa lanes)
  dtc_library(dtc_kernels_${isa}
    SOURCES AttentionBackward.cc AttentionForward.cc Blocks.cc Channelwise.cc Copy.cc Correlate.cc
            Kernels.cc Multiply.cc Thin.cc)
  target_compile_definitions(dtc_kernels_${isa} PRIVATE DTC_ISA=${isa} DTC_LANES=${lanes})
  target_compile_options(dtc_kernels_${isa} PRIVATE -O3 ${ARGN})
endfunction()

dtc_cpu_kernels(baseline 4)
dtc_cpu_kernels(avx2 8 -mavx2 -mf16c -mfma)
dtc_cpu_kernels(avx512 16 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
