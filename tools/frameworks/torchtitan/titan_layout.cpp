#include <algorithm>

#include <utility>

#include "core/integers.h"
#include "core/text.h"
#include "tools/frameworks/common/commands.h"
#include "tools/frameworks/torchtitan/catalog.h"
#include "tools/frameworks/torchtitan/mapping.h"

namespace stepcast::torchtitan {
namespace {

constexpr const char* shard_degree = "parallelism.data_parallel_shard_degree";
constexpr const char* pipeline_degree = "parallelism.pipeline_parallel_degree";

std::int64_t degree_of(Translation& t, const std::string& kind) {
  return t.fields.count("parallelism." + kind + "_degree", 1);
}

std::int64_t titan_model_ranks(Translation& t) {
  return product_of({degree_of(t, "tensor_parallel"), degree_of(t, "context_parallel"),
                     degree_of(t, "pipeline_parallel")});
}

std::int64_t titan_devices(Translation& t) {
  const std::int64_t shards = t.fields.count_or_rest(shard_degree, -1);
  const std::int64_t others =
      product_of({titan_model_ranks(t), degree_of(t, "data_parallel_replicate")});
  const std::int64_t implied = shards < 0 ? 0 : product_of({shards, others});
  const std::int64_t devices = t.devices(implied);
  if (implied == 0 ? devices % others == 0 : devices == implied) return devices;
  throw InputError(
      t.fields.place(implied == 0 ? ranks_field : shard_degree),
      fmt::format("the parallel degrees need {}{} devices, but there are {}. Give "
                  "another count with --set cluster.devices=N.",
                  implied == 0 ? "a multiple of " : "", implied == 0 ? others : implied, devices));
}

std::int64_t titan_dp(Translation& t) { return titan_devices(t) / titan_model_ranks(t); }

void map_titan_sharding(Translation& t) {
  t.fields.count_or_rest(shard_degree, -1);
  const std::int64_t replicas = degree_of(t, "data_parallel_replicate");
  if (replicas == 1) return t.set("parallel.zero", 3);
  const std::int64_t group = titan_dp(t) / replicas * degree_of(t, "context_parallel");
  t.set("parallel.zero", group == 1 ? 0 : 3, shard_degree);
  if (group > 1) t.set("parallel.zero_group", group, shard_degree);
}

void map_titan_experts(Translation& t, bool is_current) {
  const std::int64_t ep = degree_of(t, "expert_parallel");
  const std::int64_t expert_tp = is_current ? 1 : degree_of(t, "expert_tensor_parallel");
  const std::string backend = "parallelism.expert_parallel_comm_backend";
  const std::string dispatcher =
      t.fields.meaning(backend, "standard", "standard=alltoall deepep=deepep hybridep=hybridep");
  if (ep == 1 || !t.model().has_experts()) return;
  t.set("parallel.ep", ep, "parallelism.expert_parallel_degree");
  t.set("parallel.expert_tp", expert_tp, "parallelism.expert_tensor_parallel_degree");
  t.set("software.dispatcher", dispatcher, backend);
}

/// The chunks' layers from lists of modules, or from the layers that start each chunk.
std::vector<int> listed_split(Translation& t) {
  std::vector<int> layers;
  for (const std::string& chunk :
       split(t.fields.text("parallelism.module_fqns_per_model_part"), "| ")) {
    layers.push_back(static_cast<int>(std::ranges::count_if(
        split(chunk, ","), [](const std::string& name) { return name.starts_with("layers."); })));
  }
  const std::string points = "parallelism.pipeline_parallel_split_points";
  if (t.fields.list(points).empty()) return layers;
  int start = 0;
  for (const std::string& point : t.fields.list(points)) {
    const std::string number = point.substr(point.find('.') + 1);
    if (!is_digits(number) || number.size() > 4)
      throw t.fields.error(points, "but each must name a layer, as in layers.4.");
    layers.push_back(std::stoi(number) - std::exchange(start, std::stoi(number)));
  }
  layers.push_back(t.model().layers - start);
  return layers;
}

std::vector<int> computed_split(Translation& t, std::int64_t chunks) {
  const std::string each = "parallelism.pipeline_parallel_layers_per_stage";
  const std::int64_t first =
      t.fields.count("parallelism.pipeline_parallel_first_stage_less_layers", 1, 0);
  const std::int64_t last =
      t.fields.count("parallelism.pipeline_parallel_last_stage_less_layers", 1, 0);
  const std::int64_t places = t.model().layers + first + last;
  if (const std::int64_t size = t.fields.count(each, 0); size > 0) chunks = divide_up(places, size);
  if (places > 2 * std::int64_t{max_model_layers} ||
      places / chunks < std::max({first, last, std::int64_t{1}})) {
    throw t.fields.error(pipeline_degree,
                         fmt::format("but torchtitan can't split {} layers into {} chunks.",
                                     t.model().layers, chunks));
  }
  return default_split(t.model().layers, static_cast<int>(chunks), static_cast<int>(first),
                       static_cast<int>(last));
}

void map_titan_pipeline(Translation& t) {
  const std::int64_t pp = degree_of(t, "pipeline_parallel");
  if (pp == 1) return;
  const std::string field = "parallelism.pipeline_parallel_schedule";
  std::string schedule = "custom";
  if (const std::string file = t.fields.text(field + "_csv"); !file.empty()) {
    t.set("parallel.schedule_file", find_named_file(file, t.source.path).value_or(file).string(),
          field + "_csv");
  } else {
    schedule = t.fields.meaning(field, "1F1B", schedule_names);
  }
  t.set("parallel.schedule", schedule, field);
  const std::string name = lowercase(t.fields.text(field, "1F1B"));
  const bool is_single = name == "1f1b" || name == "gpipe" || name.ends_with("single");
  std::vector<int> layers = listed_split(t);
  if (layers.empty()) layers = computed_split(t, is_single ? pp : 2 * pp);
  const std::int64_t each = t.divided(std::ssize(layers), pp, pipeline_degree, "chunks");
  if (schedule != "custom") t.set("parallel.virtual_stages", each, field);
  t.set_list("parallel.stage_split", layers, pipeline_degree);
}

/// The sequences of a micro-batch, and those that go through the pipeline together.
std::pair<std::int64_t, std::int64_t> titan_local_batch(Translation& t, bool is_current) {
  const bool has_pipeline = degree_of(t, "pipeline_parallel") > 1;
  if (!is_current) {
    const std::int64_t local = t.fields.count("training.local_batch_size", 8);
    const std::int64_t micro = t.fields.count("parallelism.pipeline_parallel_microbatch_size", 1);
    return {has_pipeline ? micro : local, local};
  }
  const std::string field = "training.num_tokens_per_microbatch_per_dp_rank";
  const std::int64_t tokens = t.fields.count(field, 16384);
  const std::int64_t length = t.fields.count("training.max_context_length", 2048);
  if (tokens % length != 0)
    throw t.fields.error(field, "but only a multiple of training.max_context_length is modelled.");
  const std::int64_t passes = t.fields.count("parallelism.num_pp_microbatches", 1);
  return {tokens / length, product_of({tokens / length, has_pipeline ? passes : 1})};
}

void map_titan_global_batch(Translation& t, bool is_current) {
  const std::string field =
      is_current ? "training.num_tokens_per_train_step" : "training.global_batch_size";
  std::int64_t batch = t.fields.count_or_rest(field, -1);
  const auto one_round = [&] {
    return product_of({titan_local_batch(t, is_current).second, titan_dp(t)});
  };
  if (batch < 0) return t.set("training.global_batch", one_round(), field);
  if (is_current) {
    const std::int64_t length = t.fields.count("training.max_context_length", 2048);
    batch = t.divided(batch, length, field, "tokens");
  }
  t.set("training.global_batch", batch, field);
  if (degree_of(t, "pipeline_parallel") > 1 && batch > one_round())
    t.unmodelled(field + " above one run of the pipeline, as each further run has its own bubble");
}

}  // namespace

void map_layout(Translation& t, bool is_current) {
  t.derive({"cluster.devices"}, [&] { t.set("cluster.devices", titan_devices(t)); });
  t.derive({"training.seq_len"}, [&] {
    const std::string field = is_current ? "training.max_context_length" : "training.seq_len";
    t.set("training.seq_len", t.fields.count(field, 2048), field);
  });
  t.derive({"training.micro_batch"},
           [&] { t.set("training.micro_batch", titan_local_batch(t, is_current).first); });
  t.derive({"training.global_batch"}, [&] { map_titan_global_batch(t, is_current); });
  t.set_degree("parallel.tp", "parallelism.tensor_parallel_degree");
  t.set_degree("parallel.pp", pipeline_degree);
  t.set_degree("parallel.sp", "parallelism.context_parallel_degree");
  t.derive({"parallel.sp_style"}, [&] {
    const std::string field = "parallelism.context_parallel_rotate_method";
    const std::string style =
        t.fields.meaning(field, "allgather", "allgather=allgather alltoall=ring");
    if (degree_of(t, "context_parallel") > 1) t.set("parallel.sp_style", style, field);
  });
  t.derive({"parallel.sequence_parallel"}, [&] {
    const std::string field = "parallelism.enable_sequence_parallel";
    if (!t.fields.flag(field, true)) t.set("parallel.sequence_parallel", false, field);
  });
  t.derive({"parallel.zero", "parallel.zero_group"}, [&] { map_titan_sharding(t); });
  t.derive({"parallel.ep", "parallel.expert_tp"}, [&] { map_titan_experts(t, is_current); });
  t.derive({"parallel.schedule", "parallel.virtual_stages", "parallel.stage_split"},
           [&] { map_titan_pipeline(t); });
}

}  // namespace stepcast::torchtitan
