#pragma once

// Sweeps, searches and comparisons as text for a person.

#include <iosfwd>

#include "results/studies/result_table.h"
#include "tools/search/search.h"

namespace stepcast {

/// A table, and then the recommendation.
void write_table_summary(std::ostream& out, const ResultTable& table);

void write_rejections(std::ostream& out, const SearchResult& result);
/// What `search --place` gained. Nothing without it.
void write_placing(std::ostream& out, const Found& found);

/// The keys that make a config run this layout, as YAML.
std::string layout_yaml(const Found& found);
/// The flags on as few lines as hold them.
std::string packed_command(const std::string& command);

}  // namespace stepcast
