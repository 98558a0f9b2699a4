#pragma once

// Stepcast replaces only files that it wrote and that nobody has edited since. Checksums tell those
// from all others. A "sealed" file holds its own checksum, and a "listed" one has it in a
// neighbour.

#include <cstdint>

#include "core/error.h"
#include "core/files.h"

namespace stepcast {

/// Formats with room for a checksum at their end, where their readers ignore it.
enum class ChecksummedFormat : std::uint8_t { dot, json, html, svg, png, pdf };

/// Writes the output of `write` and its checksum. In DOT only, `list` goes before the checksum.
void write_sealed(std::ostream& out, ChecksummedFormat kind, const FileWriter& write,
                  const std::string& list = "");
/// Throws an InputError if a non-empty file exists that is not as `write_sealed` left it. A file
/// with no checksum passes if it starts with `own_opening`.
void check_sealed(const std::filesystem::path& path, ChecksummedFormat kind,
                  std::string_view own_opening = "");
/// Adds a copy of the file under a free name that ends in .bak or .bakN, and returns that name.
std::filesystem::path add_backup(OutputFiles& files, const std::filesystem::path& path);
/// Checks and writes. A file that passes without a checksum may have been edited, and is backed up.
void add_sealed(OutputFiles& files, const std::filesystem::path& path, ChecksummedFormat kind,
                const FileWriter& write, std::string_view own_opening = "");

/// For formats without such room, like CSV. Appends the file's checksum to `list`, a line of text
/// that the caller stores in a sealed file beside it.
void add_listed(OutputFiles& files, const std::filesystem::path& path, const FileWriter& write,
                std::string& list);
/// Throws an InputError if `text` holds such a list, and the file's checksum is not in it.
void check_listed(const std::filesystem::path& path, std::string_view text);

enum class ChecksumOf : std::uint8_t { later_lines, whole_text };
enum class Checksum : std::uint8_t { absent, matches, differs };

/// For files that people edit: `text` with " Checksum 1234abcd." at the end of its first line.
std::string with_checksum(std::string text, ChecksumOf covered);
Checksum first_line_checksum(std::string_view text);

/// Returns whether a non-empty file exists at `path`. Throws an InputError that names `command` if
/// it doesn't start with `opening`, and another if its first line's checksum differs. A table has
/// no checksum, so with a `csv_header` its columns and line ends are checked instead.
bool check_replaceable(const std::filesystem::path& path, std::string_view opening,
                       std::string_view command = "", const std::string& csv_header = "");

InputError edited_file_error(const std::filesystem::path& path);

/// CRC-32, as eight hexadecimal digits.
std::string crc_text(std::string_view bytes);

/// Up to `count` of a file's first or last bytes. Empty unless it is a regular file.
std::string first_bytes(const std::filesystem::path& path, std::uintmax_t count);
std::string last_bytes(const std::filesystem::path& path, std::uintmax_t count = 1 << 16);

}  // namespace stepcast
