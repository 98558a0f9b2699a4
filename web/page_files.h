#pragma once

#include <string_view>
#include <vector>

namespace stepcast::web {

struct PageFile {
  std::string_view name;
  std::string_view text;
};

/// The files of web/page/, which the build compiles in.
std::vector<PageFile> page_files();

}  // namespace stepcast::web
