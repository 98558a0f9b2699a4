#pragma once

// Nested settings become dotted names. Each reader throws an InputError at a syntax error.

#include "tools/frameworks/common/fields.h"

namespace stepcast {

/// In these two, lists inside a list are parted by `|`.
Fields toml_fields(const std::string& text, const std::string& path);
/// `start` is where the text begins, if that is inside a longer file.
Fields yaml_fields(const std::string& text, const Location& start);
/// A whole file may have comments, as DeepSpeed allows. Otherwise this reads the text's first
/// object, and leaves what follows it.
Fields json_fields(const std::string& text, const Location& start, bool is_whole_file = false);

/// Whether a line starts with this YAML key, or this TOML table.
bool has_line_starting(std::string_view text, std::string_view start);

/// From the first `mark` on. A launcher's prefix before the mark is taken off the following lines.
std::string text_from(std::string_view text, std::string_view mark);

}  // namespace stepcast
