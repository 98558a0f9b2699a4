#include "core/seal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <fstream>

namespace stepcast {
namespace fs = std::filesystem;
namespace {

using namespace std::string_view_literals;

constexpr std::string_view seal_mark = "Stepcast checksum ";
constexpr std::string_view list_mark = "Checksums of the files beside it:";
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

/// By kind: what a file ends with, and the seal goes before. A PDF's end is repeated after it.
constexpr std::array closings{"}"sv, "}"sv, "</html>"sv, "</svg>"sv, png_end, ""sv};

/// All that follows the part that is summed.
std::string sealed_ending(SealedKind kind, const std::string& checksum) {
  const std::string seal = std::string(seal_mark) + checksum;
  switch (kind) {
    case SealedKind::dot:
      return "// " + seal + "\n}\n";
    case SealedKind::json:
      return ",\n  \"checksum\": \"" + seal + "\"\n}\n";
    case SealedKind::html:
      return "<!-- " + seal + " -->\n</html>\n";
    case SealedKind::svg:
      return "<!-- " + seal + " -->\n</svg>\n";
    case SealedKind::png:
      return png_comment(seal).append(png_end);
    default:
      return "% " + seal + "\n%%EOF\n";
  }
}

/// Sums text on its way to a stream, and holds back its end.
class SummingBuffer : public std::streambuf {
 public:
  explicit SummingBuffer(std::ostream& target) : target_(target) {}

  /// Returns the end, which is neither summed nor passed on yet.
  std::string& run(const FileWriter& write) {
    std::ostream out(this);
    out.exceptions(std::ios::badbit);  // Or the target's own would be swallowed.
    write(out);
    return held_;
  }

  std::string finish() {
    pass_on(held_.size());
    return hexadecimal(crc_);
  }

 protected:
  int_type overflow(int_type letter) override {
    held_ += traits_type::to_char_type(letter);
    return letter;
  }
  std::streamsize xsputn(const char* letters, std::streamsize count) override {
    constexpr std::size_t kept = 256;
    held_.append(letters, count);
    if (held_.size() > 1 << 16) pass_on(held_.size() - kept);
    return count;
  }

 private:
  void pass_on(std::size_t count) {
    crc_.process_bytes(held_.data(), count);
    target_.write(held_.data(), static_cast<std::streamsize>(count));
    held_.erase(0, count);
  }

  std::ostream& target_;
  std::string held_;
  boost::crc_32_type crc_;
};

/// 0 unless it is a plain file.
std::uintmax_t plain_size(const fs::path& path) {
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
  constexpr std::uintmax_t piece = 1 << 20;
  boost::crc_32_type crc;
  for (std::uintmax_t start = 0; start < count; start += piece) {
    const std::string bytes = bytes_at(path, start, std::min(piece, count - start));
    crc.process_bytes(bytes.data(), bytes.size());
  }
  return hexadecimal(crc);
}

}  // namespace

void write_sealed(std::ostream& out, SealedKind kind, const FileWriter& write,
                  const std::string& list) {
  SummingBuffer buffer(out);
  std::string& end = buffer.run(write);
  end.erase(std::min(end.rfind(closings.at(static_cast<std::size_t>(kind))), end.size()));
  if (kind == SealedKind::json) end.erase(end.find_last_not_of('\n') + 1);
  if (!list.empty()) end += "// " + list + "\n";
  const std::string checksum = buffer.finish();
  out << sealed_ending(kind, checksum);
}

void check_sealed(const fs::path& path, SealedKind kind, std::string_view own_opening) {
  const std::uintmax_t size = plain_size(path);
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
  for (int number = 2; is_there(backup); ++number)
    backup = fmt::format("{}.bak{}", path.string(), number);
  files.add(backup,
            [&](std::ostream& out) { out << std::ifstream(path, std::ios::binary).rdbuf(); });
  return backup;
}

void add_sealed(OutputFiles& files, const fs::path& path, SealedKind kind, const FileWriter& write,
                std::string_view own_opening) {
  check_sealed(path, kind, own_opening);
  if (plain_size(path) > 0 && last_bytes(path).find(seal_mark) == std::string::npos)
    add_backup(files, path);
  files.add(path, [&](std::ostream& out) { write_sealed(out, kind, write); });
}

void add_listed(OutputFiles& files, const fs::path& path, const FileWriter& write,
                std::string& list) {
  if (list.empty()) list = list_mark;
  files.add(path, [&](std::ostream& out) {
    SummingBuffer buffer(out);
    buffer.run(write);
    list += " " + buffer.finish();
  });
}

void check_listed(const fs::path& path, std::string_view text) {
  const std::size_t start = text.find(list_mark);
  const std::uintmax_t size = plain_size(path);
  if (start != std::string_view::npos && size > 0 &&
      text.find(checksum_of_start(path, size), start) == std::string_view::npos)
    throw edited_file_error(path);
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

std::string first_bytes(const fs::path& path, std::uintmax_t most) {
  return bytes_at(path, 0, std::min(plain_size(path), most));
}

std::string last_bytes(const fs::path& path, std::uintmax_t most) {
  const std::uintmax_t size = plain_size(path);
  return bytes_at(path, size - std::min(size, most), std::min(size, most));
}

}  // namespace stepcast
