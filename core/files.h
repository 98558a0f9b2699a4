#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/held_signals.h"
#include "core/units.h"

namespace stepcast {

/// False too if that can't be told, as for a name that is too long.
bool is_there(const std::filesystem::path& path);

/// The file's bytes. Throws an InputError if it can't be read or is larger than `limit`, which
/// for a pipe is 256 MiB at most.
std::string read_file(const std::filesystem::path& path, Bytes limit);

/// Files that appear whole and together, or not at all. Each is written beside its destination
/// under a temporary name, and `commit` renames them. A signal such as Ctrl-C takes effect once the
/// temporary files are removed, or all renamed.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  /// Creates missing folders. Throws an InputError if the path can't be used, and
  /// std::runtime_error if writing fails.
  void add(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary;
    std::filesystem::path destination;
  };
  std::optional<HeldSignals> held_signals_;
  std::vector<Pending> pending_;
  std::set<std::string> destinations_;
  std::vector<std::filesystem::path> new_folders_;
};

}  // namespace stepcast
