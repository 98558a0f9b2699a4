#include "core/seal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <fstream>
#include <utility>

#include "core/lists.h"
#include "core/text.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

using namespace std::string_view_literals;

constexpr std::string_view seal_mark = "Stepcast checksum ";
constexpr std::string_view list_mark = "Checksums of the files beside it:";
constexpr std::string_view first_line_mark = " Checksum ";
constexpr std::string_view png_end = "\0\0\0\0IEND\xAE\x42\x60\x82"sv;

std::string hexadecimal(const boost::crc_32_type& crc) {
  return fmt::format("{:08x}", crc.checksum());
}

std::string big_endian(std::uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string png_comment(const std::string& text) {
  const std::string chunk = std::string("tEXtComment\0"sv) + text;
  boost::crc_32_type crc;
  crc.process_bytes(chunk.data(), chunk.size());
  return big_endian(chunk.size() - 4) + chunk + big_endian(crc.checksum());
}

/// The checksum replaces a file's `closing` text, and stands between `before` and `after`.
struct SealFormat {
  std::string_view closing;
  std::string_view before;
  std::string_view after;
};
const SealFormat& seal_format(ChecksummedFormat kind) {
  static constexpr std::array<SealFormat, 6> formats{{{"}", "// ", "\n}\n"},
                                                      {"}", ",\n  \"checksum\": \"", "\"\n}\n"},
                                                      {"</html>", "<!-- ", " -->\n</html>\n"},
                                                      {"</svg>", "<!-- ", " -->\n</svg>\n"},
                                                      {png_end, "", png_end},
                                                      {"", "% ", "\n%%EOF\n"}}};
  return formats.at(static_cast<std::size_t>(kind));
}

/// Everything after the bytes that the checksum covers.
std::string sealed_ending(ChecksummedFormat kind, const std::string& checksum) {
  const std::string seal = std::string(seal_mark) + checksum;
  return fmt::format("{}{}{}", seal_format(kind).before,
                     kind == ChecksummedFormat::png ? png_comment(seal) : seal,
                     seal_format(kind).after);
}

/// Computes a CRC of the bytes on their way to a stream, and buffers the last of them.
class ChecksumBuffer : public std::streambuf {
 public:
  explicit ChecksumBuffer(std::ostream& target) : target_(target) {}

  /// Returns the buffered tail, which the caller may still change.
  std::string& run(const FileWriter& write) {
    std::ostream out(this);
    out.exceptions(std::ios::badbit);  // Otherwise the target's exceptions are swallowed.
    write(out);
    return tail_;
  }

  std::string finish() {
    flush_bytes(tail_.size());
    return hexadecimal(crc_);
  }

 protected:
  int_type overflow(int_type character) override {
    tail_ += traits_type::to_char_type(character);
    return character;
  }
  std::streamsize xsputn(const char* characters, std::streamsize count) override {
    constexpr std::size_t kept = 256;
    tail_.append(characters, count);
    if (tail_.size() > 1 << 16) flush_bytes(tail_.size() - kept);
    return count;
  }

 private:
  void flush_bytes(std::size_t count) {
    crc_.process_bytes(tail_.data(), count);
    target_.write(tail_.data(), static_cast<std::streamsize>(count));
    tail_.erase(0, count);
  }

  std::ostream& target_;
  std::string tail_;
  boost::crc_32_type crc_;
};

/// 0 unless it is a regular file.
std::uintmax_t regular_file_size(const fs::path& path) {
  std::error_code unreadable;
  const std::uintmax_t size = fs::file_size(path, unreadable);
  return unreadable ? 0 : size;
}

std::string bytes_at(const fs::path& path, std::uintmax_t start, std::uintmax_t count) {
  if (count == 0) return "";  // Opening a pipe would wait for its writer.
  std::string bytes(count, '\0');
  std::ifstream(path, std::ios::binary)
      .seekg(static_cast<std::streamoff>(start))
      .read(bytes.data(), std::ssize(bytes));
  return bytes;
}

std::string checksum_of_start(const fs::path& path, std::uintmax_t count) {
  constexpr std::uintmax_t chunk_size = 1 << 20;
  boost::crc_32_type crc;
  for (std::uintmax_t start = 0; start < count; start += chunk_size) {
    const std::string bytes = bytes_at(path, start, std::min(chunk_size, count - start));
    crc.process_bytes(bytes.data(), bytes.size());
  }
  return hexadecimal(crc);
}

/// Whether its columns are known, its rows are all equally
/// long, and its lines end in `\n`.
bool is_unedited_table(const std::string& text, const std::string& header) {
  const std::vector<std::string> known = split(header, ",");
  const std::vector<std::string> columns = split(text.substr(0, text.find('\n')), ",");
  bool is_quoted = false;
  std::size_t cells = 1;
  for (const char c : text) {
    is_quoted = is_quoted != (c == '"');
    if (is_quoted) continue;
    cells += c == ',' ? 1 : 0;
    if (c == '\r' || (c == '\n' && std::exchange(cells, 1) != columns.size())) return false;
  }
  return text.ends_with('\n') && std::ranges::all_of(columns, [&](const std::string& name) {
           return contains(known, name);
         });
}

}  // namespace

void write_sealed(std::ostream& out, ChecksummedFormat kind, const FileWriter& write,
                  const std::string& list) {
  ChecksumBuffer buffer(out);
  std::string& end = buffer.run(write);
  end.erase(std::min(end.rfind(seal_format(kind).closing), end.size()));
  if (kind == ChecksummedFormat::json) end.erase(end.find_last_not_of('\n') + 1);
  if (!list.empty()) end += "// " + list + "\n";
  const std::string checksum = buffer.finish();
  out << sealed_ending(kind, checksum);
}

void check_sealed(const fs::path& path, ChecksummedFormat kind, std::string_view own_opening) {
  const std::uintmax_t size = regular_file_size(path);
  if (size == 0) return;
  const std::string end = last_bytes(path);
  if (end.find(seal_mark) == std::string::npos) {
    if (!own_opening.empty() && first_bytes(path, own_opening.size()) == own_opening) return;
    throw InputError(fmt::format(
        "{} was not written by this version of Stepcast, and would be lost. Remove it, or choose "
        "another path.",
        path.string()));
  }
  const std::uintmax_t ending = sealed_ending(kind, crc_text("")).size();
  if (size < ending || !end.ends_with(sealed_ending(kind, checksum_of_start(path, size - ending))))
    throw edited_file_error(path);
}

fs::path add_backup(OutputFiles& files, const fs::path& path) {
  fs::path backup = path.string() + ".bak";
  for (int number = 2; path_exists(backup); ++number)
    backup = fmt::format("{}.bak{}", path.string(), number);
  files.add(backup,
            [&](std::ostream& out) { out << std::ifstream(path, std::ios::binary).rdbuf(); });
  return backup;
}

void add_sealed(OutputFiles& files, const fs::path& path, ChecksummedFormat kind,
                const FileWriter& write, std::string_view own_opening) {
  check_sealed(path, kind, own_opening);
  if (regular_file_size(path) > 0 && last_bytes(path).find(seal_mark) == std::string::npos)
    add_backup(files, path);
  files.add(path, [&](std::ostream& out) { write_sealed(out, kind, write); });
}

void add_listed(OutputFiles& files, const fs::path& path, const FileWriter& write,
                std::string& list) {
  if (list.empty()) list = list_mark;
  files.add(path, [&](std::ostream& out) {
    ChecksumBuffer buffer(out);
    buffer.run(write);
    list += " " + buffer.finish();
  });
}

void check_listed(const fs::path& path, std::string_view text) {
  const std::size_t start = text.find(list_mark);
  const std::uintmax_t size = regular_file_size(path);
  if (start != std::string_view::npos && size > 0 &&
      text.find(checksum_of_start(path, size), start) == std::string_view::npos)
    throw edited_file_error(path);
}

std::string with_checksum(std::string text, ChecksumOf covered) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  const std::size_t start = covered == ChecksumOf::whole_text ? 0 : std::min(end + 1, text.size());
  return text.insert(end, fmt::format("{}{}.", first_line_mark, crc_text(text.substr(start))));
}

Checksum first_line_checksum(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  const std::size_t mark = line.rfind(first_line_mark);
  if (mark == std::string_view::npos) return Checksum::absent;
  const std::string bare = std::string(line.substr(0, mark)).append(text.substr(line.size()));
  return with_checksum(bare, ChecksumOf::later_lines) == text ||
                 with_checksum(bare, ChecksumOf::whole_text) == text
             ? Checksum::matches
             : Checksum::differs;
}

bool check_replaceable(const fs::path& path, std::string_view opening, std::string_view command,
                       const std::string& csv_header) {
  if (regular_file_size(path) == 0) return false;
  if (first_bytes(path, opening.size()) != opening) {
    throw InputError(fmt::format(
        "{} is not as {} writes it, and would be lost. Choose another path.", path.string(),
        command.empty() ? "Stepcast" : fmt::format("`stepcast {}`", command)));
  }
  // Only a comment can hold a checksum, and other outputs may be gigabytes.
  if (csv_header.empty() ? opening.starts_with('#') &&
                               first_line_checksum(first_bytes(path, 16 << 20)) == Checksum::differs
                         : !is_unedited_table(read_file(path, 4096_MiB), csv_header))
    throw edited_file_error(path);
  return true;
}

InputError edited_file_error(const fs::path& path) {
  return InputError(fmt::format(
      "{} has been changed since Stepcast wrote it, and would be lost. Remove it, or choose "
      "another path.",
      path.string()));
}

std::string crc_text(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return hexadecimal(crc);
}

std::string first_bytes(const fs::path& path, std::uintmax_t count) {
  return bytes_at(path, 0, std::min(regular_file_size(path), count));
}

std::string last_bytes(const fs::path& path, std::uintmax_t count) {
  const std::uintmax_t size = regular_file_size(path);
  return bytes_at(path, size - std::min(size, count), std::min(size, count));
}

}  // namespace stepcast
