// What the pages refer to exists, and every command and flag is on a page.

#include <gmock/gmock.h>

#include <cctype>
#include <map>
#include <set>

#include "core/text.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

namespace fs = std::filesystem;
using Words = std::set<std::string>;

struct Page {
  std::vector<std::string> prose;
  /// Each line of a code block, and each span in backticks.
  std::vector<std::string> code;
};

Page read_page(const fs::path& path) {
  Page parts;
  std::string prose;
  bool is_in_block = false;
  for (const std::string& line : split(read(path), "\n")) {
    if (line.starts_with("```")) {
      is_in_block = !is_in_block;
    } else {
      (is_in_block ? parts.code : parts.prose).push_back(line);
      if (!is_in_block) prose += line + ' ';
    }
  }
  for (std::size_t open = prose.find('`'); open != std::string::npos;) {
    const std::size_t close = prose.find('`', open + 1);
    if (close == std::string::npos) break;
    parts.code.push_back(prose.substr(open + 1, close - open - 1));
    open = prose.find('`', close + 1);
  }
  return parts;
}

std::map<fs::path, Page> all_pages() {
  const fs::path root = STEPCAST_SOURCE_DIR;
  std::map<fs::path, Page> pages;
  for (const char* name : {"README.md", "CHANGELOG.md", "CONTRIBUTING.md", "data/README.md"})
    pages[root / name] = read_page(root / name);
  for (const auto& entry : fs::recursive_directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md") pages[entry.path()] = read_page(entry.path());
  }
  return pages;
}

/// As GitHub names headings.
Words anchors_in(const Page& page) {
  Words anchors;
  for (const std::string& line : page.prose) {
    if (!line.starts_with('#')) continue;
    std::string anchor = lowercase(line.substr(line.find(' ') + 1));
    std::ranges::replace(anchor, ' ', '-');
    std::erase_if(anchor,
                  [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; });
    anchors.insert(anchor);
  }
  return anchors;
}

std::vector<std::string> links_in(const Page& page) {
  std::vector<std::string> links;
  for (const std::string& line : page.prose) {
    for (std::size_t at = line.find("]("); at != std::string::npos; at = line.find("](", at + 1))
      links.push_back(line.substr(at + 2, line.find(')', at) - at - 2));
  }
  return links;
}

Words flags_in(const std::string& text) {
  Words flags;
  for (const std::string& word : split(text, " ,=[]")) {
    if (word.starts_with("--") && word.size() > 2) flags.insert(word);
  }
  return flags;
}

/// By command, from the help.
std::map<std::string, Words> flags_of_commands() {
  std::map<std::string, Words> commands;
  const std::string usage = stepcast("--help").out;
  for (std::size_t at = usage.find("\n  "); at != std::string::npos;
       at = usage.find("\n  ", at + 1)) {
    const std::string name = split(usage.substr(at), " \n").front();
    if (name == "stepcast") continue;
    Words& flags = commands[name] = {"--help"};
    const std::string help = stepcast("help " + name).out;
    for (std::size_t flag = help.find("\n  --"); flag != std::string::npos;
         flag = help.find("\n  --", flag + 1))
      flags.insert(split(help.substr(flag), " \n").front());
  }
  return commands;
}

TEST(References, EveryLinkResolvesAndAReadmeListsEveryPage) {
  const std::map<fs::path, Page> pages = all_pages();
  std::set<fs::path> listed;
  for (const auto& [path, page] : pages) {
    for (const std::string& link : links_in(page)) {
      if (link.starts_with("https://")) continue;
      const std::size_t mark = link.find('#');
      const fs::path target =
          mark == 0 ? path : (path.parent_path() / link.substr(0, mark)).lexically_normal();
      ASSERT_TRUE(fs::exists(target)) << path << " links to " << link;
      EXPECT_TRUE(mark == std::string::npos ||
                  anchors_in(pages.at(target)).contains(link.substr(mark + 1)))
          << path << " links to " << link;
      if (path.filename() == "README.md") listed.insert(target);
    }
  }
  for (const auto& [path, page] : pages)
    EXPECT_TRUE(path.filename() == "README.md" || listed.contains(path)) << path;
}

TEST(References, EveryCommandAndFlagIsOnAPage) {
  Words shown;
  for (const auto& [path, page] : all_pages()) {
    for (const std::string& code : page.code) {
      for (const std::string& word : split(code, " ,=")) shown.insert(word);
    }
  }
  const std::map<std::string, Words> commands = flags_of_commands();
  EXPECT_GE(commands.size(), 18);
  for (const auto& [command, flags] : commands) {
    EXPECT_TRUE(shown.contains(command)) << command;
    for (const std::string& flag : flags)
      EXPECT_TRUE(shown.contains(flag)) << command << ' ' << flag;
  }
}

TEST(References, EveryFlagOnAPageExists) {
  const std::map<std::string, Words> commands = flags_of_commands();
  Words of_any{"--version"};
  for (const auto& [command, flags] : commands) of_any.insert(flags.begin(), flags.end());
  for (const auto& [path, page] : all_pages()) {
    // Flags that stand alone there are the frameworks', pip's, and the measuring script's.
    const bool has_foreign_flags =
        Words{"import", "megatron", "frameworks", "scripts", "measure", "tutorial", "install"}
            .contains(path.stem().string());
    for (const std::string& code : page.code) {
      std::vector<std::string> words = split(code, " $");
      std::erase(words, "stepcast");
      if (words.empty()) continue;
      const auto command = commands.find(words.front());
      if (command == commands.end() && (has_foreign_flags || !words.front().starts_with("--")))
        continue;
      for (const std::string& flag : flags_in(code)) {
        EXPECT_TRUE((command == commands.end() ? of_any : command->second).contains(flag))
            << path << " has " << code;
      }
    }
  }
}

}  // namespace
}  // namespace stepcast::test
