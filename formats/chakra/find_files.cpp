#include <fmt/format.h>

#include "formats/chakra/to_program.h"

namespace stepcast::chakra {
namespace {

namespace fs = std::filesystem;

/// The folder's files that are called `before`, a rank and `after`.
std::map<Rank, fs::path> numbered_files(const fs::path& folder, const std::string& before,
                                        const std::string& after) {
  std::map<Rank, fs::path> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(folder.empty() ? "." : folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.size() <= before.size() + after.size() || !name.starts_with(before) ||
        !name.ends_with(after))
      continue;
    const std::string digits =
        name.substr(before.size(), name.size() - before.size() - after.size());
    if (digits.size() < 9 && digits.find_first_not_of("0123456789") == std::string::npos)
      files[std::stoi(digits)] = folder / name;
  }
  return files;
}

}  // namespace

std::vector<fs::path> find_trace_files(const std::string& prefix) {
  const fs::path folder = fs::path(prefix).parent_path();
  std::string name = fs::path(prefix).filename().string();
  std::vector<std::string> endings{".et", ".eg", ".json", ".et.gz", ".eg.gz", ".json.gz"};
  if (const std::size_t at = name.find("%d"); at != std::string::npos) {
    endings = {name.substr(at + 2)};
    name.resize(at);
  } else {
    name += '.';
  }
  for (const std::string& ending : endings) {
    std::vector<fs::path> files;
    for (const auto& [rank, path] : numbered_files(folder, name, ending)) {
      if (rank != length(files)) {
        throw InputError(
            {(folder / fmt::format("{}{}{}", name, files.size(), ending)).string()},
            fmt::format("rank {} has no trace, though rank {} has.", files.size(), rank));
      }
      files.push_back(path);
    }
    if (!files.empty()) return files;
  }
  if (std::error_code unreadable; fs::is_regular_file(prefix, unreadable)) return {prefix};
  throw InputError(fmt::format("there is no trace {}0{}. Give the names' start, without the rank.",
                               (folder / name).string(), endings.front()));
}

}  // namespace stepcast::chakra
