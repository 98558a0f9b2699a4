#include "core/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <utility>

#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

/// Its size shows only once it is held in memory.
constexpr Bytes largest_pipe = 256_MiB;

/// Fails once a signal waits, so that a long file doesn't hold up Ctrl-C.
class InterruptibleFile : public std::filebuf {
 protected:
  int_type overflow(int_type letter) override {
    return HeldSignals::any() ? traits_type::eof() : std::filebuf::overflow(letter);
  }
  std::streamsize xsputn(const char* letters, std::streamsize count) override {
    return HeldSignals::any() ? 0 : std::filebuf::xsputn(letters, count);
  }
};

}  // namespace

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::string read_file(const fs::path& path, Bytes limit) {
  std::error_code has_no_size;
  const std::uintmax_t size = fs::file_size(path, has_no_size);
  if (has_no_size) limit = std::min(limit, largest_pipe);
  const auto check = [&](std::uintmax_t bytes) {
    if (std::cmp_less_equal(bytes, limit.count())) return;
    throw InputError(fmt::format("{} is larger than the limit of {}. Is it the right file?",
                                 path.string(), pretty(limit)));
  };
  std::string content;
  if (!has_no_size) {
    check(size);
    content.reserve(size);
  }
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> piece{};
  while (file.read(piece.data(), piece.size()) || file.gcount() > 0) {
    check(content.size() + file.gcount());
    content.append(piece.data(), file.gcount());
  }
  if (!file.eof()) {
    throw InputError(
        fmt::format("cannot read {}: {}. Check the path.", path.string(), last_system_error()));
  }
  return content;
}

OutputFiles::~OutputFiles() {
  for (const Pending& file : pending_) {
    std::error_code ignored;
    fs::remove(file.temporary, ignored);
  }
  // The deepest first. Only an empty one goes.
  std::ranges::sort(new_folders_, std::greater());
  for (const fs::path& folder : new_folders_) {
    std::error_code ignored;
    fs::remove(folder, ignored);
  }
}

void OutputFiles::add(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const auto refusal = [&](const std::string& cause) {
    return InputError(
        fmt::format("cannot write {}: {}. Choose another path.", path.string(), cause));
  };
  const auto failure = [&] {
    return std::runtime_error(
        fmt::format("cannot write {}: {}", path.string(), last_system_error()));
  };
  if (!held_signals_) held_signals_.emplace();
  std::error_code error;
  // Through any symbolic link, so that the rename replaces the file and not the link.
  const fs::path destination = fs::weakly_canonical(fs::absolute(path, error), error);
  for (fs::path folder = destination.parent_path(); !error && !fs::exists(folder, error);
       folder = folder.parent_path())
    new_folders_.push_back(folder);
  if (!error) fs::create_directories(destination.parent_path(), error);
  if (error) throw refusal(error.message());
  if (!destination.has_filename() ||
      (fs::exists(destination, error) && !fs::is_regular_file(destination, error))) {
    throw refusal("it is not a plain file");
  }
  if (!destinations_.insert(destination.string()).second) {
    throw refusal("another output goes there too");
  }

  const fs::path temporary = fmt::format("{}.{}.partial", destination.string(), getpid());
  InterruptibleFile file;
  if (file.open(temporary, std::ios::out | std::ios::binary) == nullptr) {
    if (errno == ENOSPC || errno == EDQUOT) throw failure();
    throw refusal(last_system_error());
  }
  pending_.push_back({temporary, destination});
  try {
    std::ostream out(&file);
    out.exceptions(std::ios::badbit | std::ios::failbit);  // The rest would be made in vain.
    write(out);
  } catch (const std::ios::failure&) {
    throw failure();
  }
  if (file.close() == nullptr || HeldSignals::any()) throw failure();
}

void OutputFiles::commit() {
  for (const Pending& file : pending_) fs::rename(file.temporary, file.destination);
  pending_.clear();
  destinations_.clear();
  held_signals_.reset();
}

}  // namespace stepcast
