// Third-party headers that are slow to parse. Nothing of dtc's belongs here: it would go unchecked.
#pragma GCC system_header

#include <flatbuffers/flatbuffers.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <format>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <thread>
#include <variant>

/// Has their largest templates instantiated once, and not for each file.
inline std::string instantiateTemplates() {
  return std::format("{}", nlohmann::json::parse("").dump());
}
