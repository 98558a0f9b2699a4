#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <utility>

#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

/// The largest window, and gzip's wrapper around it.
constexpr int gzip_window = MAX_WBITS + 16;

z_stream stream_over(const std::string& bytes) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  return stream;
}

/// Runs `step` once, adds what it made to `output`, and returns its status.
template <class Step>
int pump(z_stream& stream, std::string& output, Step step) {
  std::array<Bytef, 1 << 16> piece{};
  stream.next_out = piece.data();
  stream.avail_out = piece.size();
  const int status = step();
  output.append(reinterpret_cast<const char*>(piece.data()), piece.size() - stream.avail_out);
  stream.next_out = nullptr;
  return status;
}

/// Returns the unpacked size. `plain` holds it all only if that is at most `kept`.
std::size_t unpack(const std::string& bytes, Bytes limit, std::size_t kept, std::string& plain) {
  z_stream stream = stream_over(bytes);
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  for (std::size_t dropped = 0;;) {
    const int status = pump(stream, plain, [&] { return inflate(&stream, Z_NO_FLUSH); });
    const std::size_t size = dropped + plain.size();
    if (std::cmp_greater(size, limit.count()))
      throw InputError("it unpacks to more than the limit of " + pretty(limit) + ".");
    if (size > kept) {
      dropped = size;
      plain.clear();
    }
    if (status == Z_STREAM_END && stream.avail_in == 0) return size;
    // Archives that were joined end to end are one.
    if (status == Z_STREAM_END ? inflateReset(&stream) != Z_OK : status != Z_OK)
      throw InputError("its gzip data is truncated or corrupt.");
  }
}

}  // namespace

std::string gzip(const std::string& bytes) {
  z_stream stream = stream_over(bytes);
  constexpr int memory_level = 8;
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> closer(&stream, deflateEnd);
  std::string packed;
  while (pump(stream, packed, [&] { return deflate(&stream, Z_FINISH); }) == Z_OK) {
  }
  return packed;
}

std::string gunzip_start(const std::string& bytes) {
  z_stream stream = stream_over(bytes);
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::string plain;
  pump(stream, plain, [&] { return inflate(&stream, Z_NO_FLUSH); });
  return plain;
}

std::string gunzip(const std::string& bytes, Bytes limit) {
  // A large one is measured first, so that one past the limit never fills the memory.
  constexpr std::size_t kept_at_first = 64 << 20;
  std::string plain;
  const std::size_t size = unpack(bytes, limit, kept_at_first, plain);
  if (size == plain.size()) return plain;
  plain.clear();
  plain.reserve(size);
  unpack(bytes, limit, size, plain);
  return plain;
}

}  // namespace stepcast
