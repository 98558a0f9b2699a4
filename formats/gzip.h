#pragma once

#include <string>

#include "core/units.h"

namespace stepcast {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// The same bytes every time: it holds no name and no date.
std::string gzip(const std::string& bytes);
/// Throws an InputError if the data is damaged, or unpacks to more than `limit`.
std::string gunzip(const std::string& bytes, Bytes limit);
/// At most 64 KiB from the start, of data that may be cut short or damaged.
std::string gunzip_start(const std::string& bytes);

}  // namespace stepcast
