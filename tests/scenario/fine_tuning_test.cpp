#include <fmt/format.h>

#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;
using KeyChanges = std::vector<std::string>;

/// Four of Llama 3 8B's layers, on one device.
const std::string tuned_job = R"(model: {base: llama3-8b, layers: 4}
cluster: {base: dgx-h100, devices: 1}
training: {seq_len: 2048, global_batch: 8}
)";
constexpr std::int64_t tuned_matrices = std::int64_t{4} * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336);
constexpr std::int64_t tuned_head = std::int64_t{128'256} * 4096;
constexpr std::int64_t tuned_parameters = tuned_matrices + 2 * tuned_head + std::int64_t{9} * 4096;

Prediction tuned(const KeyChanges& changes) { return predict(tuned_job, changes); }

double state_bytes(const KeyChanges& changes) {
  return static_cast<double>(
      tuned(changes).step.program.stages[0].resident[MemoryKind::optimizer].count());
}

std::string tuning_refusal(const KeyChanges& changes) {
  try {
    tuned(changes);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(FineTuning, LoraTrainsOnlyItsAdapters) {
  // Megatron has one adapter for query, key and value, and one for gate and up. PEFT has five.
  const std::int64_t packed = (4096 + 6144) + (4096 + 4096) + (4096 + 2 * 14336) + (14336 + 4096);
  const Prediction lora = tuned({"training.lora_rank=8"});
  EXPECT_EQ(lora.totals.trainable_parameters, std::int64_t{4} * 8 * packed);
  EXPECT_EQ(lora.totals.parameters, tuned_parameters);
  EXPECT_EQ(tuned({"training.lora_rank=8", "software=fsdp"}).totals.trainable_parameters,
            std::int64_t{4} * 8 * (packed + std::int64_t{3} * 4096));
  EXPECT_EQ(tuned({"training.lora_targets=out"}).totals.trainable_parameters, 4 * 16 * 8192);
  EXPECT_EQ(state_bytes({"training.lora_rank=8"}), 12.0 * 4 * 8 * packed);
  // The frozen matrices lose one matmul in three.
  const double saved =
      2.0 * 8 * 2048 * (tuned_matrices + tuned_head - 3 * lora.totals.trainable_parameters);
  EXPECT_DOUBLE_EQ(lora.totals.step_flops.count, tuned({}).totals.step_flops.count - saved);
}

TEST(FineTuning, FrozenLayersRunOnlyForward) {
  const double layer = (tuned({}).totals.step_flops.count - 6.0 * 8 * 2048 * tuned_head) / 4;
  const Prediction frozen = tuned({"training.frozen_layers=3"});
  EXPECT_DOUBLE_EQ(frozen.totals.step_flops.count,
                   tuned({}).totals.step_flops.count - 3 * layer * 2 / 3);
  EXPECT_EQ(frozen.totals.trainable_parameters,
            tuned_matrices / 4 + tuned_head + std::int64_t{3} * 4096);
}

TEST(FineTuning, PackedDocumentsCostWhatTheirOwnSequencesDo) {
  const double separate = tuned({"training.micro_batch=8"}).step_seconds;
  const KeyChanges one_long{"training.seq_len=16384", "training.global_batch=1"};
  EXPECT_NEAR(tuned({one_long[0], one_long[1], "training.documents=2048"}).step_seconds / separate,
              1, 0.03);
  EXPECT_GT(tuned(one_long).step_seconds / separate, 1.1);
}

TEST(FineTuning, TheStepWaitsForTheRankWithTheLongestDocuments) {
  const auto packed = [](int ranks, int seed) {
    return tuned({"training.seq_len=32768", "training.documents=[512, 512, 512, 512, 32768]",
                  fmt::format("cluster.devices={}", ranks),
                  fmt::format("training.global_batch={}", ranks),
                  fmt::format("simulation.seed={}", seed), "software=ideal"});
  };
  const Prediction alone = packed(1, 0);
  const Prediction many = packed(8, 0);
  EXPECT_EQ(many.sampled_seconds.size(), 10);
  EXPECT_GT(many.mean_step_seconds(), 1.05 * alone.mean_step_seconds());
  EXPECT_LT(
      many.sampled_seconds.back(),
      tuned({"training.seq_len=32768", "cluster.devices=8", "software=ideal"}).step_seconds * 1.1);
  EXPECT_EQ(many.sampled_seconds, packed(8, 0).sampled_seconds);
  EXPECT_NE(many.sampled_seconds, packed(8, 1).sampled_seconds);
}

TEST(FineTuning, TheMeanOfDrawnDocumentsIsTheClosedForm) {
  const Documents documents({{3, 5}, {40, 2}, {700, 1}});
  double sum = 0;
  for (int sequence = 0; sequence < 20'000; ++sequence) {
    for (const double size : documents.lengths_in(sequence, 256)) sum += size * size / 2;
  }
  EXPECT_NEAR(sum / 20'000 / documents.scores(0, 256, 0), 1, 0.01);
}

TEST(FineTuning, AFileOfLengthsEqualsTheirList) {
  const Scratch scratch;
  const double listed = tuned({"training.documents=[100, 100, 1500]"}).step_seconds;
  for (const char* text :
       {"100\n100\n1500\n", "100,1500,100", "\xEF\xBB\xBFid;Length\r\n1;100\r\n2;100\r\n3;1500\r\n",
        "length,count\n100,2\n\"1,500\",1\n7,0\n", "id,length\n1,100\n2,100\n3,1500\nTotal,1700\n",
        "length,words\n100,80\n100,71\n1500,1200\n"}) {
    const std::string name = std::filesystem::absolute("lengths.csv").string();
    write(name, text);
    EXPECT_EQ(tuned({"training.documents=" + name}).step_seconds, listed) << text;
  }
  write("unnamed.csv", "0,100\n1,1500\n");
  EXPECT_THAT(
      tuning_refusal({"training.documents=" + std::filesystem::absolute("unnamed.csv").string()}),
      HasSubstr("unnamed.csv:1: this line has several cells"));
  write("signed.csv", "-5\n100\n");
  EXPECT_THAT(
      tuning_refusal({"training.documents=" + std::filesystem::absolute("signed.csv").string()}),
      HasSubstr("signed.csv:1: a document's length is '-5'"));
  write("histogram.csv", "id,length,frequency\n1,100,2\n2,1500,1\n");
  EXPECT_THAT(
      tuning_refusal({"training.documents=" + std::filesystem::absolute("histogram.csv").string()}),
      HasSubstr("histogram.csv:1: the column frequency may say how many documents"));
}

TEST(FineTuning, FreezingWhatTheModelLacksIsWarnedOf) {
  EXPECT_THAT(tuned({"training.frozen=[experts, head]"}).warnings,
              testing::ElementsAre(HasSubstr("training.frozen has experts, but no weight")));
  EXPECT_EQ(tuned({"training.frozen=[]", "training.lora_rank=8"}).step_seconds,
            tuned({"training.lora_rank=8"}).step_seconds);
}

TEST(FineTuning, MistakesAreRefusedByName) {
  for (const auto& [changes, cause] : std::vector<std::pair<KeyChanges, std::string>>{
           {{"training.documents=16,384"}, "may be one length or two"},
           {{"training.documents=[0]"}, "a length in training.documents"},
           {{"training.lora_targets=[q_proj]"}, "an item of training.lora_targets"},
           {{"training.frozen=[embedding, mixer, mlp, head]"},
            "no weight of the model is left to train"},
           {{"training.frozen=head", "model.tied_embeddings=true"}, "also the embedding's"},
           {{"training.frozen_layers=5"}, "only 4 layers"},
           {{"training.images=1"}, "no vision tower"},
           {{"model=qwen3-vl-30b-a3b", "training.images=9"}, "more than training.seq_len"},
           {{"training.moment_precision=[bf16, bf16, fp8]"}, "adam has 2 moment(s)"},
           {{"training.optimizer=muon", "training.offload=optimizer"},
            "on the CPU is not modelled"}})
    EXPECT_THAT(tuning_refusal(changes), HasSubstr(cause));
}

TEST(Optimizers, KeepTheBytesThatTheirSourcesSay) {
  EXPECT_EQ(state_bytes({}), 12.0 * tuned_parameters);
  EXPECT_EQ(state_bytes({"training.moment_precision=fp32"}), 10.0 * tuned_parameters);
  EXPECT_EQ(state_bytes({"training.moment_precision=bf16"}), 6.0 * tuned_parameters);
  // FSDP2's sharded weights are in fp32, and so need no other copy.
  EXPECT_EQ(state_bytes({"training.moment_precision=[bf16, fp8]", "software=fsdp"}),
            3.0 * tuned_parameters);
  EXPECT_EQ(state_bytes({"training.master_weights=false"}), 4.0 * tuned_parameters);
  EXPECT_EQ(state_bytes({"training.optimizer=muon"}),
            12.0 * tuned_parameters - 4.0 * tuned_matrices);
  const double sides = 4.0 * (7 * 4096 + 2 * 4096 + 2 * 1024 + 3 * 14336) + 2 * (128'256 + 4096);
  EXPECT_EQ(state_bytes({"training.optimizer=adafactor"}),
            4 * (tuned_parameters + sides + 9 * 4096));
}

TEST(Optimizers, MuonTakesFiveNewtonSchulzSteps) {
  const KeyChanges arithmetic_only{"software=ideal", "cluster.device.memory_bandwidth=1e6 TB/s",
                                   "cluster.device.flops.bf16=1 PFLOP/s"};
  KeyChanges muon = arithmetic_only;
  muon.emplace_back("training.optimizer=muon");
  const auto step = [](double side, double other) { return 2 * side * side * (2 * other + side); };
  const double flops =
      4 * 5 * (2 * step(4096, 4096) + 2 * step(1024, 4096) + 3 * step(4096, 14336));
  EXPECT_NEAR(tuned(muon).step_seconds - tuned(arithmetic_only).step_seconds, flops / 1e15, 1e-6);
}

TEST(Optimizers, AnUpdateOnTheCpuMovesOnlyGradientsAndWeights) {
  const auto seconds = [](const char* link, const char* memory) {
    return tuned({"software=ideal", "training.offload=optimizer",
                  std::string("cluster.device.host_bandwidth=") + link,
                  std::string("cluster.device.host_memory_bandwidth=") + memory})
        .step_seconds;
  };
  // An fp32 gradient goes out, and a bf16 weight comes back. Between, the CPU reads the one, writes
  // the other, and reads and writes 12 bytes of state.
  EXPECT_NEAR(seconds("1 GB/s", "2 GB/s") - seconds("2 GB/s", "2 GB/s"),
              6.0 * tuned_parameters / 2e9, 1e-6);
  EXPECT_NEAR(seconds("2 GB/s", "1 GB/s") - seconds("2 GB/s", "2 GB/s"),
              30.0 * tuned_parameters / 2e9, 1e-6);
}

}  // namespace
}  // namespace stepcast::test
