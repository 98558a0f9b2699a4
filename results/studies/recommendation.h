#pragma once

#include "results/studies/result_table.h"

namespace stepcast {

/// The answer in a few sentences, of which the first stands on its own.
std::vector<std::string> recommendation(const ResultTable& table);

/// Which keys a search could not choose.
std::string on_fixed_keys(const std::vector<std::string>& keys);

}  // namespace stepcast
