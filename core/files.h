#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/units.h"

namespace stepcast {

/// Whether the path exists. False also if that can't be checked, as for a name that is too long.
bool path_exists(const std::filesystem::path& path);
std::filesystem::file_type type_of_file(const std::filesystem::path& path);

/// The file's bytes. Throws an InputError if it can't be read or is larger than `limit`, which
/// for a pipe is 256 MiB at most.
std::string read_file(const std::filesystem::path& path, Bytes limit);

using FileWriter = std::function<void(std::ostream&)>;

/// Writes a set of files atomically. Each is written beside its destination under a temporary name,
/// and `commit` renames them all. A signal such as Ctrl-C is deferred until the temporary files are
/// all renamed or removed.
class OutputFiles {
 public:
  OutputFiles();
  ~OutputFiles();

  /// Creates missing folders. Throws an InputError if the path can't be used, and
  /// std::runtime_error if writing fails.
  void add(const std::filesystem::path& path, const FileWriter& write);
  /// Returns the files, as absolute paths.
  std::vector<std::filesystem::path> commit();

 private:
  class DeferredSignals;

  std::unique_ptr<DeferredSignals> deferred_signals_;
  /// Each temporary file, with its destination.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> pending_;
  std::set<std::string> destinations_;
  std::vector<std::filesystem::path> new_folders_;
};

}  // namespace stepcast
