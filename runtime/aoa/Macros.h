#pragma once

#include "runtime/aoa/Syntax.h"

namespace dtc::runtime::aoa {

using Names = std::vector<std::string>;

/// Whether a name of the statement has a placeholder or a `*`.
bool hasMacros(const Statement &statement);

/// The plain statements that it stands for. Macros on the left range over `sources`, and those that
/// only the right has over `destinations`.
std::vector<Statement> expandMacros(const Statement &statement, const Names &sources,
                                    const Names &destinations);

} // namespace dtc::runtime::aoa
