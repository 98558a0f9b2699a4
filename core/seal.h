#pragma once

// Checksums that tell a file as Stepcast wrote it from anyone else's, and from one that was edited.
// Only the first kind is ever replaced.

#include <cstdint>

#include "core/error.h"
#include "core/files.h"

namespace stepcast {

using FileWriter = std::function<void(std::ostream&)>;

/// Formats with room for their own checksum, at the end, where their readers ignore it.
enum class SealedKind : std::uint8_t { dot, json, html, svg, png, pdf };

/// Passes on what `write` writes, with the checksum. `list` goes before that, in DOT only.
void write_sealed(std::ostream& out, SealedKind kind, const FileWriter& write,
                  const std::string& list = "");
/// Throws an InputError if a file is there that isn't empty or as `write_sealed` left it. One with
/// no checksum passes if it starts with `own_opening`.
void check_sealed(const std::filesystem::path& path, SealedKind kind,
                  std::string_view own_opening = "");
/// Adds a copy of the file under a free name that ends in .bak or .bakN, and returns that.
std::filesystem::path add_backup(OutputFiles& files, const std::filesystem::path& path);
/// Checks and writes. A file that passes without a checksum may have been edited, and is backed up.
void add_sealed(OutputFiles& files, const std::filesystem::path& path, SealedKind kind,
                const FileWriter& write, std::string_view own_opening = "");

/// For a format with no such room, as CSV. Adds the file's checksum to `list`, a line of text that
/// a sealed file beside it is to hold.
void add_listed(OutputFiles& files, const std::filesystem::path& path, const FileWriter& write,
                std::string& list);
/// Throws an InputError if `text` holds such lists, and the file has a checksum that they lack.
void check_listed(const std::filesystem::path& path, std::string_view text);

InputError edited_file_error(const std::filesystem::path& path);

/// CRC-32, as eight hexadecimal digits.
std::string crc_text(std::string_view bytes);

/// At most so many of a file's first or last bytes. Empty unless it is a plain file.
std::string first_bytes(const std::filesystem::path& path, std::uintmax_t most);
std::string last_bytes(const std::filesystem::path& path, std::uintmax_t most = 1 << 16);

}  // namespace stepcast
