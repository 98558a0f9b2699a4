#include "core/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>

#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

std::string read_file(const fs::path& path, Bytes limit) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  // In pieces, because a pipe has no size to ask for.
  std::array<char, 1 << 16> piece{};
  while (file.read(piece.data(), piece.size()) || file.gcount() > 0) {
    content.append(piece.data(), file.gcount());
    if (std::ssize(content) > limit.count()) {
      throw InputError(fmt::format("{} is larger than the limit of {}. Is it the right file?",
                                   path.string(), pretty(limit)));
    }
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
  std::ofstream file(temporary, std::ios::binary);
  if (!file) throw refusal(last_system_error());
  pending_.push_back({temporary, destination});
  write(file);
  file.close();
  if (!file) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}", path.string(), last_system_error()));
  }
}

void OutputFiles::commit() {
  for (const Pending& file : pending_) fs::rename(file.temporary, file.destination);
  pending_.clear();
  destinations_.clear();
}

}  // namespace stepcast
