#include "runtime/cpu/kernels/Entries.h"

namespace dtc::runtime::DTC_ISA {

const Kernels kKernels = {multiply,
                          helpMultiply,
                          multiplyScratch,
                          attend,
                          attendScratch,
                          attendBackward,
                          attendBackwardScratch,
                          correlate,
                          correlateBackward,
                          correlateScratch,
                          correlateChannels,
                          correlateChannelsBackward,
                          correlateChannelsScratch,
                          pool,
                          poolBackward,
                          poolScratch};

} // namespace dtc::runtime::DTC_ISA
