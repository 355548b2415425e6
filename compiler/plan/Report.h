// A plan in words and tables, which the text and the page share.
#pragma once

#include "compiler/plan/Figures.h"
#include "compiler/plan/Plan.h"

namespace dtc::compiler {

struct Section {
  std::string title;
  Table table;
  /// Paragraphs that follow the table.
  std::vector<std::string> notes;
};

/// Two sentences: the model and its ranks, and the batch.
std::vector<std::string> describeJob(const Plan &plan);

Section describeMemory(const Plan &plan);
/// Of the fullest stage.
Section describeLargestValues(const Draft &drafted, std::size_t count);
Section describeTraffic(const Plan &plan);
Section describeTime(const Plan &plan);
Section describeRemedies(const std::vector<Remedy> &remedies);

std::string printSection(const Section &section);

} // namespace dtc::compiler
