#pragma once

#include <filesystem>
#include <istream>
#include <memory>
#include <string>

#include "core/units.h"

namespace stepcast {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// Deterministic: the header holds no file name and no date.
std::string gzip(const std::string& bytes);
/// Throws an InputError if the data is damaged, or unpacks to more than `limit`.
std::string gunzip(const std::string& bytes, Bytes limit);
/// Streams a file of any size, and unpacks it if it is gzipped. Throws an InputError if it can't be
/// opened. Reading damaged data throws std::ios_base::failure.
std::unique_ptr<std::istream> open_unpacked(const std::filesystem::path& path);
/// The first 64 KiB, at most, of data that may be truncated or damaged.
std::string gunzip_start(const std::string& bytes);

}  // namespace stepcast
