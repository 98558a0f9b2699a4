#include "tools/frameworks/shell/script_files.h"

#include <array>

#include "core/files.h"
#include "core/lists.h"

namespace stepcast::shell {

namespace fs = std::filesystem;

bool is_path_command(const std::string& name) {
  return contains(std::array{"dirname", "realpath", "readlink", "cd", "pwd"}, name);
}

std::optional<std::string> path_command(const std::vector<std::string>& words,
                                        const std::string& working_folder) {
  std::vector<std::string> rest = words;
  std::erase_if(rest, [](const std::string& word) { return word.starts_with('-'); });
  if (rest.size() == 2 && rest[0] == "dirname") {
    const fs::path folder = fs::path(rest[1]).parent_path();
    return folder.empty() ? "." : folder.string();
  }
  const bool resolves = rest.size() == 2 && (rest[0] == "realpath" || rest[0] == "readlink");
  const bool visits = rest.size() == 4 && rest[0] == "cd" && rest[3] == "pwd";
  if (!resolves && !visits && rest != std::vector<std::string>{"pwd"}) return std::nullopt;
  fs::path path = (fs::path(working_folder) / (rest.size() > 1 ? rest[1] : "")).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).string();
}

std::optional<fs::path> find_script(const Text& file, const Variables& variables,
                                    const fs::path& first_script) {
  const std::optional<std::string> name = certain(file);
  if (!name) return std::nullopt;
  const auto path_in = [&](const char* variable) {
    return fs::path(variables.contains(variable) ? spelling(variables.at(variable)) : "");
  };
  for (const fs::path& folder : {path_in("PWD"), path_in("BASH_SOURCE").parent_path(),
                                 first_script.parent_path(), fs::path()}) {
    if (type_of_file(folder / *name) == fs::file_type::regular) return folder / *name;
  }
  return std::nullopt;
}

}  // namespace stepcast::shell
