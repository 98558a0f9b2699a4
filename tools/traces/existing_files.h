#pragma once

// What `generate` may replace: its own traces, unchanged, and a group file that no others need.

#include "tools/traces/generate.h"

namespace stepcast {

/// A checksum of the nodes' fields that `schema` stores and that all ranks of a stage share.
std::string trace_checksum(const chakra::Trace& trace, chakra::Schema schema);

/// Whether any of the ranks has a trace already. Throws an InputError if a file that would be lost
/// is in their way, or if traces of further ranks would be left among them.
bool has_earlier_traces(const TraceFiles& names, int ranks);

/// Why the group file that is there may not get other groups, such as "b.0.et needs it". Empty if
/// there is none, or if it may.
std::string reason_to_keep_groups(const TraceFiles& names);

}  // namespace stepcast
