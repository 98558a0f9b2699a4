#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "scenario/config/reference.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

TEST(KeyDeclarations, AreConsistent) {
  std::set<std::string> names;
  for (const Key& key : config_keys()) {
    SCOPED_TRACE(key.name);
    EXPECT_TRUE(names.insert(key.name).second);
    EXPECT_TRUE(key.help.ends_with('.'));
    EXPECT_FALSE(key.help.starts_with("Likewise") || key.help.starts_with("The same"));
    // A layer's kind may supply the default.
    EXPECT_TRUE(key.presence != Presence::hidden_default || !key.fallback.empty() ||
                key.name.starts_with("model."));
    if (!key.fallback.empty()) check_value(key, key.fallback);
    if (!key.fit) continue;
    // The fit works on logarithms, and must write values that the key accepts.
    const auto value = [&](std::string_view text) {
      check_value(key, text);
      return parse_magnitude(key.type.kind, text);
    };
    const double start = value(key.fit->start.empty() ? key.fallback : key.fit->start);
    EXPECT_GT(value(key.fit->min), 0);
    EXPECT_LE(value(key.fit->min), start);
    EXPECT_GE(value(key.fit->max), start);
    EXPECT_GT(key.fit->spread, 0);
  }
}

TEST(KeyDeclarations, FillTheirMembers) {
  const auto runtime =
      resolve_settings("", {{"software.base", {"ideal"}}, {"software.launch_cost", {"7 us"}}})
          .read<Runtime>();
  EXPECT_EQ(runtime.launch_cost, Duration(7'000'000));
  EXPECT_EQ(runtime.step_overhead, Duration());
  // Without settings, a key has its default, and a required one is missed by name.
  EXPECT_EQ(Settings().read<Runtime>().overlap_slowdown, 0.2);
  EXPECT_THAT([] { return Settings().read<Device>(); },
              testing::ThrowsMessage<InputError>(HasSubstr("cluster.device.memory is missing")));
}

TEST(KeyReference, TheDocsHaveCurrentTablesOfEverySection) {
  std::string pages;
  for (const auto& page :
       std::filesystem::directory_iterator(STEPCAST_SOURCE_DIR "/docs/reference"))
    pages += read(page.path());
  std::vector<std::string> sections{"config"};
  for (const Section& section : config_sections()) sections.emplace_back(section.name);
  for (const std::string& section : sections) {
    const std::string block =
        fmt::format("<!-- keys: {} -->\n{}<!-- end of keys -->", section, key_tables(section));
    EXPECT_NE(pages.find(block), std::string::npos) << section << " is stale. Run ./dev examples.";
  }
}

TEST(KeyReference, EverydayKeysComeBeforeFittedOnes) {
  const std::string tables = key_tables("cluster");
  EXPECT_LT(tables.find("`cluster.price_per_device_hour`"), tables.find("### Advanced keys"));
  EXPECT_LT(tables.find("### Advanced keys"), tables.find("### Fitted keys"));
  EXPECT_THAT(tables, HasSubstr("| 0 s to 10 s | 6 us | 1 us to 500 us |\n"));
  EXPECT_THAT(tables, testing::Not(HasSubstr("`cluster.device.memory`")));
  EXPECT_THROW(key_tables("clutser"), InputError);
}

TEST(KeyReference, HelpDescribesAKeyOrASection) {
  EXPECT_EQ(key_help("parallel.tp"),
            "parallel.tp\n  The tensor-parallel degree.\n  Values: 1 to 65536\n  Default: 1\n"
            "  Used by: run and the commands built on it, partition of a model\n");
  EXPECT_EQ(key_help("parallel.cp"), key_help("parallel.sp"));
  EXPECT_THAT(key_help("parallel"), HasSubstr(key_help("parallel.schedule")));
  EXPECT_THAT(key_help("parallel.schedule"), HasSubstr("The pipeline schedule. "));
  EXPECT_THAT([] { return key_help("training.tp"); },
              testing::ThrowsMessage<InputError>(HasSubstr("Did you mean parallel.tp?")));
}

TEST(KeyReference, TheSchemaCommandPrintsEachForm) {
  EXPECT_EQ(stepcast("schema").out, config_schema());
  EXPECT_EQ(stepcast("schema parallel.tp").out, key_help("parallel.tp"));
  EXPECT_EQ(stepcast("schema parallel --markdown").out, key_tables("parallel"));
  EXPECT_THAT(stepcast("schema --markdown").err, HasSubstr("--markdown needs a section"));
}

TEST(ConfigSchema, HasEveryKeyAndResolvesEveryReference) {
  const auto schema = nlohmann::json::parse(config_schema());
  const nlohmann::json& definitions = schema.at("definitions");
  EXPECT_EQ(schema.at("additionalProperties"), false);
  for (const Key& key : config_keys())
    EXPECT_TRUE(definitions.at(key.name).contains("description")) << key.name;
  for (const Section& section : config_sections()) {
    const nlohmann::json& mapping = definitions.at(std::string(section.name));
    EXPECT_EQ(mapping.at("additionalProperties"), false);
    EXPECT_TRUE(mapping.at("properties").contains("base"));
  }
  const nlohmann::json flat = schema.flatten();
  for (const auto& [path, value] : flat.items()) {
    if (!path.ends_with("/$ref")) continue;
    EXPECT_TRUE(schema.contains(nlohmann::json::json_pointer(value.get<std::string>().substr(1))))
        << path;
  }
  EXPECT_EQ(schema.at("properties").at("jobs").at("items").at("properties").count("training"), 1);
}

TEST(ConfigSchema, GivesRangesChoicesAndUnits) {
  const nlohmann::json definitions = nlohmann::json::parse(config_schema()).at("definitions");
  const nlohmann::json& tp = definitions.at("parallel.tp");
  EXPECT_EQ(tp.at("minimum"), 1);
  EXPECT_EQ(tp.at("maximum"), 65536);
  EXPECT_EQ(tp.at("default"), 1);
  const auto accepts = [](const nlohmann::json& schema, const char* text) {
    return std::regex_search(text, std::regex(schema.at("pattern").get<std::string>()));
  };
  EXPECT_TRUE(accepts(tp, "16_384"));
  EXPECT_FALSE(accepts(tp, "8k"));
  EXPECT_TRUE(accepts(definitions.at("cluster.device.memory"), "80 GiB"));
  EXPECT_FALSE(accepts(definitions.at("cluster.device.memory"), "80"));
  EXPECT_FALSE(accepts(definitions.at("cluster.device.memory"), "8e10"));
  const nlohmann::json& styles = definitions.at("parallel.sp_style").at("anyOf");
  EXPECT_EQ(styles.at(0).at("enum"), nlohmann::json({"ring", "ulysses", "allgather"}));
  EXPECT_TRUE(accepts(styles.at(1), "All_Gather"));
  EXPECT_FALSE(accepts(styles.at(1), "rings"));
}

}  // namespace
}  // namespace stepcast::test
