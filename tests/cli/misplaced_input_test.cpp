#include <fmt/format.h>

#include "core/suggestion.h"
#include "formats/gzip.h"
#include "scenario/config/presets.h"
#include "scenario/config/schema.h"
#include "support/json_results.h"
#include "support/property.h"
#include "support/traces.h"

namespace stepcast::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(MisplacedInput, EveryCommandNamesAProfilersTrace) {
  const Scratch scratch;
  const std::string trace =
      R"({"schemaVersion": 1, "traceEvents": [{"ph": "X", "cat": "kernel", "ts": 1, "dur": 2}]})";
  write("small.json", trace);
  write("large.json", trace + std::string(2 << 20, ' '));
  write("packed.json.gz", gzip(trace));
  for (const char* file : {"small.json", "large.json", "packed.json.gz"}) {
    for (const char* command :
         {"import {}", "run {}", "search {}", "sweep {}", "compare {}", "partition {}", "shard {}",
          "verify {}", "graph {}", "topology {}", "report {}", "plot {} --output a.svg",
          "generate {} --output_dir . --output_name w", "run llama3-8b --set model={}"}) {
      EXPECT_THAT(refusal_of(fmt::format(fmt::runtime(command), file)),
                  HasSubstr(fmt::format("{}: it is a trace of PyTorch's profiler (Kineto)", file)))
          << command;
    }
  }
}

TEST(MisplacedInput, OtherToolsFilesAndFlagsAreNamed) {
  const Scratch scratch;
  write("feeder.0.json", R"({"workload_graph": [{"Id": 1, "Name": "k", "NodeType": 4}]})");
  write("ds.json", R"({"zero_optimization": {"stage": 3}})");
  write("titan.toml", "[job]\ndump_folder = \"x\"\n[training]\nseq_len = 8192\n");
  write("max.yml", "base_config: base.yml\nper_device_batch_size: 2\n");
  write("train.sh", "python pretrain_gpt.py --num-layers 4\n");
  write("job.yaml", small_job);
  write("config.json", R"({"model_type": "llama"})");
  write("config.txt", "ENABLE_QCN 1\nTOPOLOGY_FILE fat_tree.txt\n");
  write_traces({{compute(1, 1)}});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"replay feeder --cluster dgx-h100",
       "feeder.0.json: it is a workload in the JSON of Chakra's feeder"},
      {"replay w --logical-topology-configuration=x.json", "ASTRA-sim's ns-3 backend"},
      {"replay w --network-configuration config.txt --system-configuration ds.json",
       "ns-3 backend"},
      {"replay config.json --cluster dgx-h100", "a Hugging Face config"},
      {"run ds.json", "a config of DeepSpeed"},
      {"run titan.toml", "a config of torchtitan"},
      {"run max.yml", "a config of MaxText"},
      {"import job.yaml", "a config of Stepcast"},
      {"import w.0.et", "a Chakra trace"},
      {"run train.sh", "Turn it into a config with `stepcast import`"},
      // A file of the right kind keeps its own message.
      {"run job.yaml --set parallel.tp=3", "does not divide"},
      {"run job.yaml --trace ds.json", "would be lost"},
  };
  for (const auto& [command, cause] : cases)
    EXPECT_THAT(refusal_of(command), HasSubstr(cause)) << command;
}

TEST(Suggestion, IsMadeOnlyForANearMiss) {
  EXPECT_EQ(close_match("peak_pref", {"peak-perf", "local-mem-bw"}), "peak-perf");
  EXPECT_EQ(close_match("training.sequence", {"training.seq_len", "training.deadline"}),
            std::nullopt);
  EXPECT_EQ(close_match("parallel.xy", {"parallel.tp"}), std::nullopt);
  EXPECT_EQ(did_you_mean("x", {}), "");
  for (const char* command : {"run llama3-8b --set training.learning_rate=1", "run falcon",
                              "presets cerebras", "run llama3-8b --verbose"})
    EXPECT_THAT(refusal_of(command), Not(HasSubstr("Did you mean")));
  EXPECT_THAT(refusal_of("run llama3-8b --set training.optimiser=adam"),
              HasSubstr("Did you mean training.optimizer?"));
  EXPECT_THAT(refusal_of("run llama3-8b --explian"), HasSubstr("Did you mean --explain?"));
}

TEST(SuggestionProperty, AKeyWithOneLetterDoubledFindsItself) {
  std::vector<std::string> keys;
  for (const Key& key : config_keys()) keys.emplace_back(key.name);
  for_all([&] {
    const std::string key = *rc::gen::elementOf(keys);
    const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, key.size()));
    RC_ASSERT(close_match(std::string(key).insert(at, 1, key[at]), {"unrelated", key}) == key);
  });
}

TEST(GroupZero, IsAGroupLikeAnyOtherOnceItIsDefined) {
  const Scratch scratch;
  const auto reduction = [](int group, bool names_it) {
    chakra::Node node = collective(1, chakra::CommType::all_reduce, gib, group);
    node.names_group = names_it;
    return Nodes{node};
  };
  // At 1 GiB/s, a ring of n takes 2 (n - 1) / n seconds, and under 1% more for its sums.
  const std::string command = replay_on("FullyConnected", "4");
  write("w.json", R"({"0": [0, 1], "1": [2, 3]})");
  write_traces({reduction(0, true), reduction(0, true), reduction(1, true), reduction(1, true)});
  EXPECT_THAT(finish_times(command), testing::Each(testing::DoubleNear(1, 0.01)));
  write_traces(std::vector(4, reduction(0, false)));
  EXPECT_THAT(finish_times(command), testing::Each(testing::DoubleNear(1.5, 0.015)));
}

}  // namespace
}  // namespace stepcast::test
