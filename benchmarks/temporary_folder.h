#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

namespace stepcast {

/// Those of a process are all the same folder, and the first to end removes it.
class TemporaryFolder {
 public:
  TemporaryFolder() { std::filesystem::create_directories(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("stepcast-benchmark-" + std::to_string(getpid()));
};

}  // namespace stepcast
