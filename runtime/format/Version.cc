#include "runtime/format/Version.h"

namespace dtc::format {

std::string programVersion() { return DTC_PROGRAM_VERSION; }

} // namespace dtc::format
