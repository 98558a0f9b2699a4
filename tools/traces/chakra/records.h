#pragma once

// A node, or a trace's metadata, in each schema. Readers throw an InputError without a place.

#include "tools/traces/chakra/trace.h"

namespace stepcast::chakra {

void read_v4_metadata(std::string_view record, Trace& trace);
/// Sets `is_recorded` if the node shows that.
Node read_v4_node(std::string_view record, bool& is_recorded);
Node read_v1_node(std::string_view record);
Trace read_json_trace(const std::string& text, const std::string& source);

std::string v4_metadata(const StepcastAttributes& attributes);
// Messages that are joined end to end are read as one, so these three make a node of v0.0.4. Only
// the address, its group or peer, depends on the `rank` that runs it.
std::string v4_work(const Node& node);
std::string v4_address(const Node& node, Rank rank);
std::string v4_attributes(const Node& node);
std::string v1_node(const Node& node, Rank rank);
std::string json_node(const Node& node);

}  // namespace stepcast::chakra
