#pragma once

// The config's keys, described for people and for editors.

#include <string>

namespace stepcast {

/// The config's JSON Schema (draft 7). It checks names, choices, the ranges of plain numbers and
/// that a quantity has a unit, but no rule between keys.
std::string config_schema();

/// The help of one key, or of all the keys in a section, as plain text. Throws an InputError if
/// the name is neither.
std::string key_help(const std::string& name);

/// The Markdown tables of a section's keys, for a page in `docs/reference/`. They leave out the
/// sections inside it. The keys at the top are the section "config".
std::string key_tables(const std::string& section);

}  // namespace stepcast
