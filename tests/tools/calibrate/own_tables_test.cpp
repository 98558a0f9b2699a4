// Tables with columns of the user's own, placeholders and units give what clean ones do.

#include <gmock/gmock.h>

#include "formats/sheets.h"
#include "scenario/cluster/link_files.h"
#include "support/json_results.h"
#include "tools/calibrate/measured/measurements.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class OwnTables : public testing::Test {
 protected:
  static std::string saved(const std::string& text) {
    write("t.csv", text);
    return "t.csv";
  }
  static Measurements measured(const std::string& text) {
    return read_measurements({saved(text)}, {});
  }

  Scratch scratch;
  const std::string run_keys = "model.base,cluster.base,training.seq_len,training.global_batch,";
  const std::string run_cells = "llama3-8b,dgx-h100,4096,8,";
};

TEST_F(OwnTables, Links) {
  const SwitchGraph list = read_links(
      saved("from,to,bandwidth,latency,remarks,no,latency source\n0,1,8 Gb/s,n/a,new,1,x\n"), 2);
  EXPECT_EQ(list.edges.at(0).rate, 1e9);
  EXPECT_EQ(list.edges.at(0).latency, Duration());

  const SwitchGraph matrix =
      read_links(saved("GByte/s,0,1,2,rack\n0,X,5,n/a,a\n1,8 Gb/s,X,-,b\n"), 3);
  ASSERT_EQ(matrix.edges.size(), 2U);
  EXPECT_EQ(std::pair(matrix.edges[0].rate, matrix.edges[1].rate), std::pair(5e9, 1e9));

  for (const std::string column : {"latncy", "latency (us)", "lat", "delay"}) {
    EXPECT_THAT([&] { read_links(saved("from,to,bandwidth," + column + "\n0,1,8 Gb/s,5\n"), 2); },
                ThrowsMessage<InputError>(testing::ContainsRegex("(mean|Call it) latency")));
  }
}

TEST_F(OwnTables, Placement) {
  EXPECT_THAT(read_placement(saved("rank,host,device\n0,a,GPU 3\n1,n/a,1\n"), 2),
              ElementsAre(3, 1));
}

TEST_F(OwnTables, Sheets) {
  const auto sheet_with = [](const std::string& extras) {
    return read_sheet(saved(
        "id,require_grads,x1,x2,op_type,op_attr,x1_shape,x1_hidden,x2_shape,x2_hidden,grad_of,"
        "extra_attr,remarks\n"
        "none,n/a,n/a,NaN,T,-,\"B, S\",1,None,,n/a,n/a,the input\n"
        "y,N,none,,E,1,\"B, S\",1,,,,\"{\"\"" +
        extras + "\"\": [\"\"none\"\"]}\",\n"));
  };
  const Sheet sheet = sheet_with("owner");
  EXPECT_EQ(sheet.rows.at(0).operands[0].id, "");
  EXPECT_EQ(sheet.rows.at(1).operands[0].id, "none");
  for (const std::string key : {"ctrl_dep", "control_deps"})
    EXPECT_THAT([&] { sheet_with(key); }, ThrowsMessage<InputError>(HasSubstr("has the key")));
}

TEST_F(OwnTables, Runs) {
  const Measurements all = measured(
      run_keys + "parallel.tp,training.recompute,wandb.url,measured.mfu,measured.step_time_s," +
      "measured.peak_allocated_gib\n" + run_cells + "n/a,none,x,0.4,0.125 s,n/a\n" + run_cells +
      "None,,,,250ms,2048 MiB\n" + run_cells + "2,,,,OOM,\n" + run_cells + "2,,,,N/A,-\n");
  ASSERT_EQ(all.runs.size(), 3U);
  EXPECT_EQ(all.runs[0].step_seconds, 0.125);
  EXPECT_FALSE(all.runs[0].allocated_gib);
  EXPECT_TRUE(all.runs[0].settings.is_given("training.recompute"));
  EXPECT_FALSE(all.runs[1].settings.is_given("parallel.tp"));
  EXPECT_EQ(all.runs[1].step_seconds, 0.25);
  EXPECT_EQ(all.runs[1].allocated_gib, 2);
  EXPECT_FALSE(all.runs[2].fits);
  EXPECT_THAT(all.warnings, ElementsAre(HasSubstr("ignored: wandb.url, measured.mfu"),
                                        HasSubstr("t.csv:5: the row has no measured figure")));
  for (const std::string column : {"paralel.tp", "layout.tp", "measured.peak_alocated_gib"}) {
    EXPECT_THAT([&] { measured(run_keys + column + ",measured.fits\n" + run_cells + "2,true\n"); },
                ThrowsMessage<InputError>(HasSubstr(column)));
  }
}

TEST_F(OwnTables, Timings) {
  const Measurements all = measured(
      "collective,ranks,nodes,bytes,time_us,algorithm,busbw (B)\nall_reduce,8,1,8 B,1.5 ms,n/a,1\n"
      "alltoallv,8,1,8,1,,\nall_gather,8,1,16 MiB,n/a,,\n");
  ASSERT_EQ(all.collectives.size(), 1U);
  EXPECT_EQ(all.collectives[0].bytes, Bytes(8));
  EXPECT_DOUBLE_EQ(all.collectives[0].seconds, 1.5e-3);
  EXPECT_THAT(all.warnings, ElementsAre(HasSubstr("t.csv:4: the row has no time_us"),
                                        HasSubstr("t.csv:3: alltoallv is not modelled")));
  EXPECT_THAT([] { measured("m,n,k,dtpye,time_us\n8,8,8,fp8,1\n"); },
              ThrowsMessage<InputError>(HasSubstr("Did you mean dtype?")));
}

}  // namespace
}  // namespace stepcast::test
