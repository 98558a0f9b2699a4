#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/json_results.h"
#include "support/property.h"
#include "support/random_job.h"
#include "workload/layers/decoder.h"
#include "workload/layers/layer.h"
#include "workload/layers/strategy.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string mixed_job = R"(model: mixed-layers
cluster: {base: dgx-h100, devices: 8}
training: {seq_len: 4096, global_batch: 16}
)";

std::vector<std::string> layer_order(const Model& model) {
  std::vector<std::string> names(model.layers);
  for (int layer = 0; layer < model.layers; ++layer)
    names[layer] = model.specs[model.spec_index(layer)].name;
  return names;
}

/// The weights of mixed-layers. Heads are 128 wide.
namespace mixed {
constexpr double h = 2048;
constexpr double attention_4 = h * 128 * (16 + 4 + 4 + 16);
constexpr double attention_8 = h * 128 * (16 + 8 + 8 + 16);
constexpr double dense = attention_4 + 3 * h * 8192;
constexpr double mlp_only = 3 * h * 4096;
constexpr double local(int experts) { return attention_4 + h * 16 + experts * 3 * h * 1024; }
constexpr double global(int experts) { return attention_8 + h * 8 + experts * 3 * h * 2048; }
constexpr double table = 32000 * h;
}  // namespace mixed

TEST(Layers, KeysThatNoLayerTakesAreNamed) {
  EXPECT_THAT(scenario_of(mixed_job, {"model.heads=8"}).warnings, ElementsAre());
  EXPECT_THAT(scenario_of(mixed_job, {"model.layer_types.lcoal.sliding_window=128"}).warnings,
              ElementsAre(testing::AllOf(HasSubstr("model.layer_types.lcoal has no effect"),
                                         HasSubstr("Did you mean local?"))));
  EXPECT_THAT([] { scenario_of(mixed_job, {"model.top_k=4"}); },
              testing::ThrowsMessage<InputError>(HasSubstr("Set model.layer_types.global.top_k")));
}

TEST(Layers, APatternDoesNotDropAPresetsDenseLayersSilently) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: deepseek-v3, layer_types: {all: {}}, layer_pattern: all}
training: {seq_len: 4096, global_batch: 1}
cluster: {base: dgx-h100, devices: 1})");
  EXPECT_THAT(refusal_of("run job.yaml"), HasSubstr("model.dense_layers is 3"));
  EXPECT_THAT(layer_order(scenario_of(read("job.yaml"), {"model.dense_layers=0"}).job.model),
              testing::Each("all"));
}

TEST(Layers, AMixerMayNotReuseTheNameOfAnMlpsWeight) {
  const LayerKind clashing{.name = "clashing", .forward = [](LayerBuilder& g, Tensor x) {
                             const Tensor up =
                                 g.linear("up", x, {g.dim("width", 4, Split::tp)}, false);
                             return g.linear("out", up, {g.hidden}, false);
                           }};
  Job job{model_of("family=llama layers=2 hidden=4 ffn_hidden=4 heads=2 vocab=8"), {8, 4}};
  job.model.specs[0].mixer = &clashing;
  EXPECT_THAT([&] { build_decoder(job); },
              testing::ThrowsMessage<std::logic_error>(HasSubstr("two weights named up.weight")));
}

TEST(Layers, ParametersAndFlopsOfAMixedModel) {
  using namespace mixed;
  const ModelTotals totals = predict(mixed_job).totals;
  const double gains = h * (14 * 2 + 2 + 1);
  EXPECT_EQ(totals.parameters,
            2 * dense + 9 * local(16) + 3 * global(8) + 2 * mlp_only + 2 * table + gains);

  // A token meets two experts. On average it attends to half of the sequence, or under a window w
  // to w - w^2 / 2s keys. A key costs a score and a weighted value, each of h multiply-adds.
  const double weights = 2 * dense + 9 * local(2) + 3 * global(2) + 2 * mlp_only + table;
  const double keys = 5 * 2048 + 9 * (1024 - 128);
  EXPECT_DOUBLE_EQ(totals.step_flops.count, 3 * 2 * (weights + 2 * h * keys) * 16 * 4096);
}

TEST(Layers, PatternsExpandAndRepeat) {
  const auto order = [](const std::vector<std::string>& overrides) {
    return layer_order(scenario_of(mixed_job, overrides).job.model);
  };
  EXPECT_THAT(order({"model.layer_pattern=[dense, {repeat: 2, layers: [local * 2, global]}]"}),
              ElementsAre("dense", "local", "local", "global", "local", "local", "global"));
  EXPECT_THAT(order({"model.layer_pattern=global,dense*2", "model.layers=6"}),
              ElementsAre("global", "dense", "dense", "global", "dense", "dense"));
}

TEST(Layers, ATypeOverridesTheModelAndDerivesItsOwnDefaults) {
  const Model model =
      scenario_of(small_job, {"model.sliding_window=64", "model.layer_pattern=[a, b, c, b]",
                              "model.layer_types={a: {}, b: {sliding_window: 0, heads: 16, "
                              "kv_heads: 0}, c: {sliding_window: 64}}"})
          .job.model;
  EXPECT_THAT(layer_order(model), ElementsAre("a", "b", "a", "b"));
  const auto sizes = [](const LayerSpec& spec) {
    return std::vector{spec["sliding_window"], spec["heads"], spec["kv_heads"], spec["head_dim"]};
  };
  ASSERT_EQ(model.specs.size(), 2);
  EXPECT_THAT(sizes(model.specs[0]), ElementsAre(64, 32, 8, 128));
  EXPECT_THAT(sizes(model.specs[1]), ElementsAre(0, 16, 16, 256));
}

TEST(Layers, TheResolvedConfigGivesTheSameModel) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases{
      {mixed_job, {"model.layer_types.local.heads=32"}},
      {mixed_job, {"model.layer_pattern=dense*2,local"}},
      {small_job, {"model=mixtral-8x7b", "model.mlp=dense"}},
      {small_job, {"model.mixer=none"}}};
  for (const auto& [yaml, overrides] : cases) {
    const Scenario first = scenario_of(yaml, overrides);
    const Scenario second = scenario_of(first.settings.to_yaml());
    EXPECT_TRUE(first.job == second.job) << overrides.back();
    EXPECT_EQ(first.settings.to_yaml(), second.settings.to_yaml());
  }
}

TEST(LayersProperty, APatternOfEqualLayersEqualsThePlainKeys) {
  for_all([] {
    std::vector<std::string> keys{fmt::format("heads: {}", 4 << draw(0, 1)),
                                  fmt::format("ffn_hidden: {}", 256 * draw(1, 3))};
    for (const char* key : {"kv_heads: 1", "biases: true", "gated_mlp: false", "qk_norm: true",
                            "sliding_window: 32", "experts: 4, top_k: 2"}) {
      if (draw_flag()) keys.emplace_back(key);
    }
    const int first = draw(1, 3);
    const std::string rest = fmt::format(
        "cluster: dgx-h100\ntraining: {{seq_len: 128, global_batch: 4}}\n"
        "parallel: {{dp: {}, tp: {}, pp: {}}}\nmodel: {{family: {}, hidden: 256, vocab: 512, "
        "mtp_layers: {}, ",
        draw(1, 2), draw(1, 2), draw(1, 2), draw_flag() ? "gpt" : "llama", draw(0, 1));
    const std::string own = fmt::to_string(fmt::join(keys, ", "));
    const Prediction plain = predict(fmt::format("{}layers: 4, {}}}", rest, own));
    const Prediction typed = predict(
        fmt::format("{0}layer_types: {{a: {{{1}}}, b: {{{1}}}}}, layer_pattern: [a*{2}, b*{3}]}}",
                    rest, own, first, 4 - first));
    RC_ASSERT(typed.step.modules->base_ids().size() == 3U);
    RC_ASSERT(typed.step_seconds == plain.step_seconds);
    RC_ASSERT(typed.overall.memory.total.count() == plain.overall.memory.total.count());
    RC_ASSERT(typed.totals.parameters == plain.totals.parameters);
    RC_ASSERT(typed.totals.step_flops.count == plain.totals.step_flops.count);
  });
}

TEST(Layers, APatternOfDenseAndExpertLayersEqualsDenseLayers) {
  const std::vector<std::string> common{"model=mixtral-8x7b", "model.layers=6", "parallel.pp=2",
                                        "parallel.ep=4"};
  const auto time = [&](std::vector<std::string> more) {
    more.insert(more.begin(), common.begin(), common.end());
    return predict(small_job, more).step_seconds;
  };
  EXPECT_EQ(time({"model.layer_types={d: {mlp: dense}, e: {}}",
                  "model.layer_pattern=[d*2, {repeat: 2, layers: [e, d]}]"}),
            time({"model.dense_layers=2", "model.expert_layer_period=2"}));
}

TEST(Layers, APatternThatMegatronCanExpressIsEmitted) {
  const std::string emit = "run mixtral-8x7b --emit megatron --set";
  const Exit typed =
      stepcast(emit, {"model.layer_types={d: {mlp: dense, ffn_hidden: 4096}, e: {}}", "--set",
                      "model.layer_pattern=[d*2, {repeat: 15, layers: [e, d]}]"});
  EXPECT_THAT(typed.out, HasSubstr("'[0]*2+([1]*1+[0]*1)*15'")) << typed.err;
  EXPECT_EQ(typed.out, stepcast(emit + " model.dense_layers=2 --set model.expert_layer_period=2 "
                                       "--set model.ffn_hidden=4096 "
                                       "--set model.expert_ffn_hidden=14336")
                           .out);
  EXPECT_THAT(refusal_of(emit, {"model.layer_types={few: {kv_heads: 4}, e: {}}", "--set",
                                "model.layer_pattern=[e, e, few, e]"}),
              HasSubstr("kv_heads is"));
}

TEST(Layers, MistakesAreRefusedByName) {
  const Scratch scratch;
  write("job.yaml", mixed_job);
  const std::vector<std::pair<std::string, std::string>> cases{
      {"model.layer_pattern=[dense, locl]", "'locl', which is not in model.layer_types"},
      {"model.layer_pattern=[dense*0]", "a count in model.layer_pattern is '0'"},
      {"model.layer_pattern=[{repeat: 9999, layers: [dense*9999]}]", "the length of"},
      {"model.layer_pattern=[{repeat: 2}]", "names no layers"},
      {"model.layer_pattern=[]", "names no layers"},
      {"model.layers=20", "not a multiple of the number of layers in model.layer_pattern (16)"},
      {"model.dense_layers=1", "model.dense_layers is 1, but it applies only with plain keys"},
      {"model.layer_types.dense.top_k=2", "only with model.layer_types.dense.experts"},
      {"model.layer_types.dense.experts=4", "the layer type dense needs top_k"},
      {"model.layer_types.dense.hidden=4", "is not a known key"},
      {"model.layer_types.mlp_only.heads=4", "only with `mixer: attention`"},
      {"model.layer_types.mlp_only.mlp=none", "are both none"},
      {"model.layer_types.head.heads=4", "a layer type is named 'head'"},
      {"model.layer_types.local.kv_heads=3", "local.kv_heads is 3, which does not divide"},
      {"model.rope_head_dim=8", "only with model.kv_lora_rank"},
      {"parallel.ep=16", "does not divide model.layer_types.global.experts (8)"}};
  for (const auto& [change, cause] : cases)
    EXPECT_THAT(refusal_of("run job.yaml --set", {change}), HasSubstr(cause));
  EXPECT_THAT(refusal_of("run job.yaml --emit megatron"), HasSubstr("--emit megatron has no flag"));
  EXPECT_THAT(refusal_of("run llama3-8b --set model.layer_pattern=a"),
              HasSubstr("only with model.layer_types"));
}

TEST(Layers, CommandsTakeAMixedModel) {
  const Scratch scratch;
  write("job.yaml", mixed_job);
  EXPECT_EQ(stepcast("verify job.yaml --set parallel.tp=2 --set parallel.ep=2").status, 0);
  EXPECT_THAT(stepcast("graph job.yaml --module local").out, HasSubstr("router"));
  EXPECT_THAT(stepcast("graph job.yaml --module mlp_only").out, testing::Not(HasSubstr("query")));
  EXPECT_THAT(refusal_of("graph job.yaml --module other"),
              HasSubstr("embedding, dense, local, global, mlp_only or head"));
}

TEST(Layers, AWeightIsNeverReplicatedByOmission) {
  const Job job{model_of("family=llama layers=1 hidden=4 heads=2 vocab=4")};
  for (const bool has_split : {false, true}) {
    LayerBuilder g("layer", job.model, job.model.specs[0], job.training, job.framework);
    const Dim odd = has_split ? g.dim("odd", 3, Split::tp) : g.Builder::dim("odd", 4);
    const Tensor y = g.linear("up", g.input({g.batch, g.seq, g.hidden}), {odd}, false);
    const Graph graph = std::move(g).finish(y);
    EXPECT_THAT([&] { megatron_strategy(graph, {}, {.tp = 2}); },
                testing::ThrowsMessage<InputError>(HasSubstr("up.weight")));
  }
}

}  // namespace
}  // namespace stepcast::test
