#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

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
  output.append(piece.begin(), piece.end() - stream.avail_out);
  stream.next_out = nullptr;
  return status;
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

std::string gunzip(const std::string& bytes, Bytes limit) {
  z_stream stream = stream_over(bytes);
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::string plain;
  while (true) {
    const int status = pump(stream, plain, [&] { return inflate(&stream, Z_NO_FLUSH); });
    if (std::ssize(plain) > limit.count())
      throw InputError("it unpacks to more than the limit of " + pretty(limit) + ".");
    if (status == Z_STREAM_END && stream.avail_in == 0) return plain;
    // Archives that were joined end to end are one.
    if (status == Z_STREAM_END ? inflateReset(&stream) != Z_OK : status != Z_OK)
      throw InputError("its gzip data is truncated or corrupt.");
  }
}

}  // namespace stepcast
