// The functions behind this instruction set's Kernels table.
#pragma once

#include "runtime/cpu/kernels/Kernels.h"

namespace dtc::runtime::DTC_ISA {

void multiply(const Product &product, float *scratch, Offer &offer);
bool helpMultiply(Offer &offer);
std::size_t multiplyScratch(const Product &product);
void attend(const AttentionHead &head, std::int64_t firstQuery, float *scratch);
std::size_t attendScratch(const AttentionHead &head);
void attendBackward(const AttentionHeadGradient &gradient, float *scratch);
std::size_t attendBackwardScratch(const AttentionHead &head);
void correlate(const Correlation &job, Span places, float *scratch);
void correlateBackward(const Correlation &job, Span terms, float *scratch);
std::size_t correlateScratch(const Correlation &job);
void correlateChannels(const Correlation &job, Span places, float *scratch);
void correlateChannelsBackward(const Correlation &job, Span terms, float *scratch);
std::size_t correlateChannelsScratch(const Correlation &job);
void pool(const Pooling &job, Span places, float *scratch);
void poolBackward(const Pooling &job, Span places, float *scratch);
std::size_t poolScratch(const Pooling &job);

} // namespace dtc::runtime::DTC_ISA
