#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/text.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

namespace fs = std::filesystem;

std::string page(const std::string& name) { return read(fs::path(STEPCAST_SOURCE_DIR) / name); }

/// The contents of all pages' code blocks in one language.
std::vector<std::string> code_blocks(const std::string& language) {
  std::string text = page("README.md");
  for (const auto& entry : fs::recursive_directory_iterator(STEPCAST_SOURCE_DIR "/docs")) {
    if (entry.path().extension() == ".md") text += read(entry.path());
  }
  const std::string opening = "```" + language + "\n";
  std::vector<std::string> blocks;
  for (std::size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
    at += opening.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

TEST(Docs, EveryResultFieldIsExplained) {
  const std::string text = page("docs/reference/results.md");
  for (const std::string command :
       {"run llama3-70b",
        "search llama3-70b --set parallel.sp=1 --set training.tokens=1T --set "
        "cluster.price_per_device_hour=1 --set cluster.device.power=1W",
        "compare mixtral-8x7b --set parallel.tp=1 --set parallel.sp=1 --set training.tokens=1T "
        "--set training.deadline=1d --set compare=[dgx-b200]",
        "verify llama3-8b", "collective llama3-8b --kind send --bytes 1"}) {
    const auto fields = nlohmann::json::parse(stepcast(command + " --format json").out).flatten();
    for (const auto& field : fields.items()) {
      std::vector<std::string> path = split(field.key(), "/");
      // An item of a list, or a config's key.
      while (std::isdigit(path.back().front()) != 0 || path.back().find('.') != std::string::npos)
        path.pop_back();
      const std::string& name = path.back();
      EXPECT_NE(text.find("`" + name + "`"), std::string::npos) << name;
    }
  }
}

TEST(Docs, EveryConfigAndCommandRuns) {
  const Scratch scratch;
  int ran = 0;
  for (const std::string& config : code_blocks("yaml")) {
    write("job.yaml", config);
    EXPECT_EQ(stepcast("run job.yaml").err, "") << config;
    ++ran;
  }
  for (const std::string& block : code_blocks("sh")) {
    for (const std::string& line : split(block, "\n")) {
      // `explore` never ends, and has tests of its own.
      if (!line.starts_with("stepcast ") || line.starts_with("stepcast explore")) continue;
      EXPECT_EQ(stepcast(line.substr(line.find(' '))).status, 0) << line;
      ++ran;
    }
  }
  EXPECT_GE(ran, 10);
}

TEST(Docs, TheReadmeShowsWhatTheProgramPrints) {
  const std::string summary = stepcast("run llama3-70b").out;
  EXPECT_NE(page("README.md").find("```text\n" + summary + "```"), std::string::npos) << summary;
}

}  // namespace
}  // namespace stepcast::test
