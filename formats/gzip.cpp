#include "formats/gzip.h"

#include <array>
#include <boost/iostreams/device/array.hpp>
#include <boost/iostreams/device/back_inserter.hpp>
#include <boost/iostreams/device/file.hpp>
#include <boost/iostreams/filter/gzip.hpp>
#include <boost/iostreams/filtering_stream.hpp>

#include "core/error.h"
#include "core/files.h"
#include "core/quantity.h"
#include "core/seal.h"

namespace stepcast {
namespace {

namespace io = boost::iostreams;

/// Calls `take` with each piece of the unpacked data, until it returns false. Returns false if the
/// data is damaged before that.
template <class Take>
bool inflate_pieces(const std::string& bytes, Take take) {
  io::filtering_istream in(io::gzip_decompressor() | io::array_source(bytes.data(), bytes.size()));
  std::array<char, 1 << 12> piece{};
  while (in.read(piece.data(), piece.size()) || in.gcount() > 0) {
    if (!take(std::string_view(piece.data(), in.gcount()))) break;
  }
  return !in.bad();
}

}  // namespace

std::string gzip(const std::string& bytes) {
  // Adding 16 to the window's bits has zlib itself write the gzip header.
  const io::zlib_params params(io::zlib::best_speed, io::zlib::deflated, 15 + 16);
  std::string packed;
  io::filtering_ostream(io::zlib_compressor(params) | io::back_inserter(packed)) << bytes;
  return packed;
}

std::unique_ptr<std::istream> open_unpacked(const std::filesystem::path& path) {
  constexpr int buffer_size = 1 << 16;
  // `read_file` gives the cause.
  if (type_of_file(path) != std::filesystem::file_type::regular) read_file(path, Bytes());
  const io::file_source file(path.string(), std::ios::binary);
  if (!file.is_open()) read_file(path, 1024_MiB);
  auto in = std::make_unique<io::filtering_istream>();
  if (is_gzip(first_bytes(path, 2))) in->push(io::gzip_decompressor(15, buffer_size), buffer_size);
  in->push(file, buffer_size);
  return in;
}

std::string gunzip_start(const std::string& bytes) {
  std::string start;
  inflate_pieces(bytes, [&](std::string_view piece) { return start.append(piece).size() < 65536; });
  return start;
}

std::string gunzip(const std::string& bytes, Bytes limit) {
  // Large data is only measured at first, so that data past the limit never fills the memory.
  constexpr Bytes kept_at_first = 64_MiB;
  std::string plain;
  Bytes size;
  const bool is_whole = inflate_pieces(bytes, [&](std::string_view piece) {
    size += Bytes(std::ssize(piece));
    if (size <= kept_at_first) plain += piece;
    return size <= limit;
  });
  if (size > limit) throw InputError("it unpacks to more than the limit of " + pretty(limit) + ".");
  if (!is_whole) throw InputError("its gzip data is truncated or corrupt.");
  if (size <= kept_at_first) return plain;
  plain.clear();
  plain.reserve(size.count());
  inflate_pieces(bytes, [&](std::string_view piece) { return !plain.append(piece).empty(); });
  return plain;
}

}  // namespace stepcast
