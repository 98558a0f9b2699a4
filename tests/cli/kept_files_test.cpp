#include <fmt/format.h>

#include <sstream>

#include "core/seal.h"
#include "support/json_results.h"
#include "support/property.h"
#include "support/traces.h"
#include "tools/traces/chakra/trace_file.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

class KeptFiles : public testing::Test {
 protected:
  KeptFiles() {
    write("job.yaml",
          "model: {base: llama3-8b, layers: 2}\ncluster: {base: dgx-h100, devices: 2}\n"
          "training: {seq_len: 128, global_batch: 2}\n");
  }

  [[nodiscard]] std::map<std::string, std::string> contents() const {
    std::map<std::string, std::string> all;
    for (const std::string& file : scratch.files()) all[file] = read(file);
    return all;
  }

  void expect_kept(const std::string& command, const std::string& cause = "would be lost") const {
    const auto before = contents();
    EXPECT_THAT(refusal_of(command), HasSubstr(cause)) << command;
    EXPECT_TRUE(contents() == before) << command;
  }

  static void expect_success(const std::string& command) {
    const Exit exit = stepcast(command);
    EXPECT_EQ(exit.status, 0) << command << '\n' << exit.err;
  }

  /// Each file that the command writes in out/, once edited and once as someone else's.
  void expect_only_its_own_replaced(const std::string& command) const {
    expect_success(command);
    expect_success(command);
    for (const auto& [file, text] : contents()) {
      if (!file.starts_with("out/")) continue;
      SCOPED_TRACE(file);
      std::string edited = text;
      edited.insert(edited.find('\n'), ",remarks");
      for (const std::string& other : {edited, text + "a remark\n", std::string("mine\n")}) {
        write(file, other);
        expect_kept(command);
      }
      write(file, text);
    }
    std::filesystem::remove_all("out");
  }

  static std::string generation(const std::string& name, const std::string& more = "") {
    return fmt::format("generate job.yaml --output_dir . --output_name {} {}", name, more);
  }

  Scratch scratch;
};

TEST_F(KeptFiles, RunAndReplayReplaceOnlyTheirOwnUneditedFiles) {
  expect_only_its_own_replaced("run job.yaml --out out --trace out/timeline.json");
  expect_success(generation("w"));
  expect_only_its_own_replaced("replay w --cluster dgx-h100 --out out");
}

TEST_F(KeptFiles, SoDoTheCommandsThatDraw) {
  expect_only_its_own_replaced("graph job.yaml --output out/layer.dot");
  expect_only_its_own_replaced("graph job.yaml --device all --output out/%d.dot");
  expect_only_its_own_replaced("topology job.yaml --output out/fabric.dot");
  for (const char* ending : {"svg", "png", "pdf"}) {
    const std::string command = fmt::format("plot job.yaml --kind memory --output a.{}", ending);
    expect_success(command);
    expect_success(command);
    write(fmt::format("a.{}", ending), "a photograph");
    expect_kept(command);
  }
  expect_kept("search job.yaml --plot a.png");
}

TEST_F(KeptFiles, SoDoPlansAndPartitions) {
  expect_only_its_own_replaced("shard job.yaml --set cluster.devices=1 --output out/plan.json");
  write("graph.txt", read(STEPCAST_SOURCE_DIR "/tests/fixtures/profiles/graph.txt"));
  expect_only_its_own_replaced("partition graph.txt --stages 2 --replicas 1 --out out");
}

TEST_F(KeptFiles, SoDoRankingsValidationsAndReports) {
  expect_only_its_own_replaced("search job.yaml --set parallel.tp=2 --set parallel.sp=1 --out out");
  write("runs.csv", read(STEPCAST_SOURCE_DIR "/tests/fixtures/inputs-v1/runs.csv"));
  expect_only_its_own_replaced("validate runs.csv --out out");
  expect_success("run job.yaml --out run");
  expect_success("report run");
  expect_success("report run");
  write("run/report.html", read("run/report.html") + "<p>My conclusion.</p>");
  expect_kept("report run", "has been changed");
}

TEST_F(KeptFiles, OneWithoutAChecksumIsBackedUp) {
  const std::string plan = read(STEPCAST_SOURCE_DIR "/tests/fixtures/plan-v1/plan.json");
  write("plan.json", plan);
  for (int time = 0; time < 2; ++time)
    expect_success("shard job.yaml --set cluster.devices=1 --output plan.json");
  EXPECT_THAT(scratch.files(), testing::ElementsAre("job.yaml", "plan.json", "plan.json.bak"));
  EXPECT_EQ(read("plan.json.bak"), plan);
}

TEST_F(KeptFiles, AJobsOwnTracesDoNotHoldOnToItsGroupFile) {
  for (const std::string name : {"zero0_%d.et", "v1.0.%d.et"}) {
    expect_success(generation(name));
    expect_success(generation(name, "--set cluster.devices=4 --set training.global_batch=4"));
  }
}

TEST_F(KeptFiles, AnEditedPlanStillRunsInItsOwnFolder) {
  expect_success("shard job.yaml --set cluster.devices=1 --out out");
  const std::string edited = "// Reviewed.\n" + read("out/plan.json");
  write("out/plan.json", edited);
  expect_success("run out/config.yaml --out out");
  EXPECT_EQ(read("out/plan.json"), edited);
}

TEST_F(KeptFiles, AResolvedConfigIsNotChangedByItsOwnRun) {
  expect_success("run job.yaml --out out");
  expect_success("run out/config.yaml --out out");
  expect_kept("run out/config.yaml --set training.seq_len=256 --out out", "is the input");
}

TEST_F(KeptFiles, GenerateKeepsRecordingsAndOtherToolsTraces) {
  write_traces({{compute(1, 1)}}, true);
  expect_kept(generation("w"), "w.0.et is a recording of PyTorch");
  write_traces({{compute(1, 1)}, {compute(1, 1)}});
  std::filesystem::remove("w.0.et");
  expect_kept(generation("w"), "w.1.et is a trace that Stepcast didn't write");
}

TEST_F(KeptFiles, GenerateKeepsItsOwnTracesOnceEdited) {
  for (const auto schema : {chakra::Schema::v4, chakra::Schema::json}) {
    const std::string command =
        generation("w", fmt::format("--chakra_schema_version {}", name_of(schema)));
    expect_success(command);
    expect_success(command);
    chakra::Trace trace = chakra::TraceReader().read("w.1.et");
    trace.nodes.front().work.num_ops = 12345;
    write("w.1.et", chakra::TraceWriter(trace, schema).file(1, false));
    expect_kept(command, "w.1.et has been changed");
    std::filesystem::remove("w.1.et");
  }
}

TEST_F(KeptFiles, AGroupFileStaysWhileAnotherJobNeedsIt) {
  for (const std::string schema : {"v0.0.4", "json"}) {
    const std::string shared =
        fmt::format("--comm_group_file {0}/g.json --chakra_schema_version {0} ", schema);
    const std::string wider = shared + "--set cluster.devices=4 --set training.global_batch=4";
    expect_success(generation(schema + "/a", shared));
    expect_kept(generation(schema + "/b", wider), "a.0.et may need it");
    expect_success(generation(schema + "/b", shared));  // The same groups serve both.
    expect_kept(generation(schema + "/a", wider), "b.0.et may need it");
    for (const char* trace : {"/b.0.et", "/b.1.et"}) std::filesystem::remove(schema + trace);
    expect_success(generation(schema + "/a", wider));
  }
  write("w.json", R"({"1": [5, 6]})");
  expect_kept(generation("w"));
}

TEST(Seal, HasTheStandardChecksumAndKeepsEachFormatWhole) {
  EXPECT_EQ(crc_text("123456789"), "cbf43926");  // CRC-32's published check value.
  const auto sealed = [](ChecksummedFormat kind, const std::string& text) {
    std::ostringstream out;
    write_sealed(out, kind, [&](std::ostream& to) { to << text; });
    return out.str();
  };
  EXPECT_EQ(sealed(ChecksummedFormat::dot, "123456789}\n"),
            "123456789// Stepcast checksum cbf43926\n}\n");
  EXPECT_EQ(nlohmann::json::parse(sealed(ChecksummedFormat::json, "{\"a\": {}\n}\n")).size(), 2);
}

TEST(SealProperty, AnyChangeOfAByteShows) {
  const Scratch scratch;
  for_all([] {
    const auto kind = static_cast<ChecksummedFormat>(*rc::gen::inRange(0, 6));
    const std::string piece = *rc::gen::nonEmpty<std::string>();
    const int pieces = *rc::gen::element(1, 3, 3000);
    std::ostringstream out;
    write_sealed(out, kind, [&](std::ostream& to) {
      for (int each = 0; each < pieces; ++each) to << piece;
    });
    std::string bytes = out.str();
    write("file", bytes);
    check_sealed("file", kind);
    ++bytes[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()))];
    write("file", bytes);
    RC_ASSERT_THROWS_AS(check_sealed("file", kind), InputError);
  });
}

}  // namespace
}  // namespace stepcast::test
