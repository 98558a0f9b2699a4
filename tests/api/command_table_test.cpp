// Commands as Python or a web page calls them: through the table, with no command line.

#include "api/commands.h"

#include <fmt/format.h>

#include <set>

#include "core/activity.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

Report call(const std::string& name, const Arguments& arguments) {
  return call_command(find_command(name), arguments);
}

template <class Value>
Value value_in(const Record& record, std::string_view name) {
  const Field* field = find_field(record, name);
  if (field == nullptr) throw std::out_of_range(std::string(name));
  return std::get<Value>(field->value);
}

std::string written_as(const Report& report, Format format) {
  std::string all;
  write_report(report, format, [&](const std::string& part) { all += part; });
  return all;
}

auto is_refused_with(const std::string& words) {
  return testing::ThrowsMessage<InputError>(HasSubstr(words));
}

const std::string tp_sweep = small_job + "sweep: {parallel.tp: [1, 2, 3]}\n";

TEST(CommandTable, EveryOptionIsDeclaredOnceWithItsHelpAndALegalDefault) {
  std::set<int> orders;
  for (const Command& command : all_commands()) {
    EXPECT_TRUE(orders.insert(command.order).second) << command.name;
    EXPECT_EQ(&find_command(std::string(command.name)), &command);
    std::set<std::string> names;
    for (const Option& option : command.options) {
      SCOPED_TRACE(fmt::format("{} {}", command.name, option.name));
      EXPECT_TRUE(names.insert(option.name).second);
      EXPECT_FALSE(option.help.empty());
      if (option.fallback.empty() || option.fallback == "auto") continue;
      EXPECT_NO_THROW(check_value(option, option.fallback));
    }
  }
  EXPECT_EQ(listed_commands().size(), all_commands().size());
  EXPECT_EQ(listed_commands().front()->name, "run");
}

TEST(CommandTable, RunsAConfigsTextWithoutFilesOrOutput) {
  const Scratch scratch;
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const Report report = call("run", {{{"set", {"parallel.tp=2", "parallel.pp=2"}}}, small_job});
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(scratch.files(), testing::IsEmpty());
  EXPECT_EQ(value_in<std::int64_t>(report.fields, "dp"), 8 / (2 * 2));
  EXPECT_EQ(report.tables.at(0).name, "stages");
  EXPECT_EQ(report.tables.at(0).rows.size(), 2);
}

TEST(CommandTable, OneReportGivesWhatTheCommandLinePrintsInEveryFormat) {
  const Scratch scratch;
  write("job.yaml", tp_sweep);
  for (const std::string name : {"run", "sweep", "topology"}) {
    const Report report = call(name, {{{"config", {"job.yaml"}}}});
    for (const Format format : {Format::text, Format::json, Format::csv}) {
      EXPECT_EQ(written_as(report, format),
                stepcast(fmt::format("{} job.yaml --format {}", name, name_of(format))).out);
    }
  }
}

TEST(CommandTable, BadArgumentsAreRefusedByName) {
  const auto search_with = [](const std::string& name, const std::vector<std::string>& values) {
    return [=] { call("search", {{{name, values}}, small_job}); };
  };
  EXPECT_THAT(search_with("top", {"0"}), is_refused_with("--top is '0', which is out of range"));
  EXPECT_THAT(search_with("top", {"1", "2"}), is_refused_with("--top is given twice"));
  EXPECT_THAT(search_with("top", {""}), is_refused_with("--top is empty"));
  EXPECT_THAT(search_with("exhaustiv", {}), is_refused_with("Did you mean --exhaustive?"));
  EXPECT_THAT(search_with("place", {"maybe"}), is_refused_with("--place is 'maybe'"));
  EXPECT_THAT([] { call("run", {}); }, is_refused_with("the config file is missing"));
  EXPECT_THAT([] { call("presets", {{}, small_job}); }, is_refused_with("takes no config"));
  EXPECT_THAT([] { call("walk", {}); }, is_refused_with("'walk' is unknown"));
}

TEST(CommandTable, ASwitchTakesTrueFalseOrNoValue) {
  const auto explains = [](const std::vector<std::string>& values) {
    const Report report = call("run", {{{"explain", values}}, small_job});
    return std::ranges::count(report.tables, "critical_path", &Table::name) == 1;
  };
  EXPECT_TRUE(explains({}));
  EXPECT_TRUE(explains({"True"}));
  EXPECT_FALSE(explains({"False"}));
}

TEST(CommandTable, AReportHasItsFilesWarningsAndFigures) {
  const Scratch scratch;
  const Arguments to_folder{{{"out", {"out"}}}, tp_sweep};
  EXPECT_THAT(call("run", to_folder).warnings, testing::IsEmpty());
  const Report again = call("run", to_folder);
  EXPECT_THAT(again.warnings, testing::ElementsAre(HasSubstr("replaced the earlier results")));
  EXPECT_EQ(again.files.size(), scratch.files().size());
  EXPECT_TRUE(std::ranges::all_of(again.files, [](const auto& path) { return exists(path); }));

  const Report rows = call("sweep", {{}, tp_sweep});
  EXPECT_EQ(rows.plots.at(0).figure().title(), "Where a step's time goes");
  EXPECT_FALSE(rows.plots.at(0).file);
}

// The second sweep finds all its rows in the journal, and says so while its activity is under way.
TEST(CommandTable, TheCallersLogShowsProgressAndCancelsTheCall) {
  const Scratch scratch;
  Arguments arguments{{{"out", {"out"}}}, tp_sweep};
  const std::string rows = written_as(call("sweep", arguments), Format::csv);
  {
    ActivityLog log;
    std::string progress;
    arguments.notify = [&](const std::string& line) {
      const ActivityLog::Entry entry = log.entries().at(0);
      progress = fmt::format("{}/{} {}; {}", entry.done, entry.total, entry.what, line);
      log.cancel();
    };
    EXPECT_THROW(call("sweep", arguments), Cancelled);
    EXPECT_EQ(progress, "3/3 rows; resuming: 3 of 3 rows are in out already.");
    for (const char* name : {"run", "search", "shard"})
      EXPECT_THROW(call(name, {{}, small_job}), Cancelled) << name;
  }
  EXPECT_EQ(written_as(call("sweep", {arguments.values, tp_sweep}), Format::csv), rows);
}

TEST(CommandTable, SchemaDescribesAConfigsKeys) {
  const auto schema = nlohmann::json::parse(written_as(call("schema", {}), Format::text));
  EXPECT_THAT(schema.at("$schema").get<std::string>(), HasSubstr("json-schema.org"));
  EXPECT_TRUE(schema.at("properties").contains("parallel"));
}

}  // namespace
}  // namespace stepcast::test
