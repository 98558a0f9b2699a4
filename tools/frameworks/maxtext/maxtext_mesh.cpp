// Each axis of MaxText's mesh has a size within a slice (ici) and one across slices (dcn). On each
// side, one size may be -1, and takes what is left.

#include <cmath>

#include "core/integers.h"
#include "core/text.h"
#include "scenario/launch_rules.h"
#include "tools/frameworks/maxtext/mapping.h"

namespace stepcast::maxtext {
namespace {

constexpr std::array mesh_axes{"data",
                               "fsdp",
                               "fsdp_transpose",
                               "context",
                               "context_usp_ulysses",
                               "tensor",
                               "tensor_sequence",
                               "pipeline",
                               "expert"};

class JaxMesh {
 public:
  explicit JaxMesh(Translation& t) : t_(t) {}

  /// The product of these axes' sizes.
  std::int64_t size(std::initializer_list<const char*> axes) {
    std::int64_t product = 1;
    for (const std::string axis : axes)
      product = product_of({product, part("ici", axis), part("dcn", axis)});
    return product;
  }
  std::int64_t tp() { return size({"tensor", "tensor_sequence"}); }
  std::int64_t sp() { return size({"context", "context_usp_ulysses"}); }
  std::int64_t pp() { return size({"pipeline"}); }

  /// JAX's devices on each of ours.
  int cores() {
    if (const std::string topology = t_.fields.text("compile_topology"); !topology.empty())
      return topology.starts_with("tpu7x") ? 2 : 1;
    return t_.has_cluster() ? cores_of(t_.cluster()) : 1;
  }

  /// As JAX counts them.
  std::int64_t devices() {
    const std::int64_t each = stated_size("ici") > 0 ? stated_size("ici") : topology_size();
    const std::int64_t implied =
        t_.fields.count(jax_devices_field, product_of({each, stated_slices()}));
    const bool is_given = t_.source.given.contains("cluster.devices");
    if (implied > 0 && !is_given) return implied;
    const std::int64_t devices = product_of({t_.devices(), cores()});
    if (implied == 0 || implied == devices) return devices;
    throw InputError(
        {t_.source.path},
        fmt::format("its mesh has {} devices, but cluster.devices makes {}.", implied, devices));
  }

  std::int64_t slices() {
    if (stated_slices() > 0) return stated_slices();
    if (const std::int64_t each = stated_size("ici"); each > 0)
      return t_.divided(devices(), each, "ici_fsdp_parallelism", "devices");
    return divide_up(devices() / cores(), t_.cluster().count("cluster.scale_up.size"));
  }

 private:
  static std::string field(const std::string& side, const std::string& axis) {
    return side + "_" + axis + "_parallelism";
  }
  std::int64_t given(const std::string& side, const std::string& axis) {
    return t_.fields.count_or_rest(field(side, axis),
                                   axis == (side == "ici" ? "fsdp" : "data") ? -1 : 1);
  }
  /// Negative if one of the side's sizes is -1.
  std::int64_t stated_size(const std::string& side) {
    std::int64_t product = 1;
    for (const char* axis : mesh_axes) {
      if (product < 0 && given(side, axis) < 0)
        throw t_.fields.error(field(side, axis), "but only one " + side + " axis may be -1.");
      product = product_of({product, given(side, axis)});
    }
    return product;
  }
  /// 0 if the settings don't tell.
  std::int64_t stated_slices() {
    return std::max({stated_size("dcn"), t_.fields.count_or_rest("num_slices", -1),
                     t_.fields.count_or_rest("compile_topology_num_slices", -1), std::int64_t{0}});
  }
  /// The devices of a slice such as v5e-256, or 0. The names of v4 and v5p count two for each.
  std::int64_t topology_size() {
    const std::vector<std::string> parts = split(t_.fields.text("compile_topology"), "-");
    if (parts.size() != 2 || !is_digits(parts[1]) || parts[1].size() > 7) return 0;
    return std::stoll(parts[1]) / (parts[0] == "v4" || parts[0] == "v5p" ? 2 : 1);
  }
  std::int64_t part(const std::string& side, const std::string& axis) {
    if (given(side, axis) > 0) return given(side, axis);
    const std::string name = field(side, axis);
    const std::int64_t all =
        side == "dcn" ? slices() : t_.divided(devices(), slices(), name, "devices");
    return t_.divided(all, -stated_size(side), name,
                      side == "dcn" ? "slices" : "devices of a slice");
  }

  Translation& t_;
};

void map_maxtext_sharding(Translation& t, JaxMesh& mesh) {
  std::int64_t shards = product_of({mesh.size({"fsdp", "fsdp_transpose", "expert"}), mesh.sp()});
  const std::int64_t replicas = mesh.size({"data"});
  const bool shards_optimizer = t.fields.flag("shard_optimizer_over_data");
  if (shards == 1) return t.set("parallel.zero", shards_optimizer ? 1 : 0);
  if (shards_optimizer) t.unmodelled("shard_optimizer_over_data beside sharded weights");
  // A chip's two cores are one device here, and they are taken to be neighbours in fsdp.
  if (mesh.size({"fsdp", "fsdp_transpose"}) % mesh.cores() == 0) shards /= mesh.cores();
  t.set("parallel.zero", 3);
  if (replicas > 1) t.set("parallel.zero_group", shards, "ici_fsdp_parallelism");
}

/// The sequences of one pass through the whole mesh, which MaxText rounds down.
std::int64_t sequences_at_once(Translation& t, JaxMesh& mesh) {
  const double each = t.fields.number("per_device_batch_size", 12);
  const double all = std::floor(each * static_cast<double>(mesh.devices()));
  if (all >= 1 && all <= 1e12) return static_cast<std::int64_t>(all);
  throw t.fields.error("per_device_batch_size", "which makes no batch of 1 to 1e12 sequences.");
}

void map_maxtext_batch(Translation& t, JaxMesh& mesh) {
  const std::string field = "per_device_batch_size";
  const std::int64_t batch = sequences_at_once(t, mesh);
  const std::int64_t rounds = t.fields.count("gradient_accumulation_steps", 1);
  t.set("training.global_batch", product_of({batch, rounds}), field);
  const std::int64_t dp =
      t.divided(mesh.devices(), product_of({mesh.tp(), mesh.sp(), mesh.pp(), mesh.cores()}),
                "ici_tensor_parallelism", "devices");
  std::int64_t passes = 1;
  if (mesh.pp() > 1) {
    passes = t.fields.count_or_rest("num_pipeline_microbatches", -1);
    if (passes < 0)
      passes = mesh.pp() * (t.fields.flag("pipeline_delay_activation_forwarding") ? 2 : 1);
    if (rounds > 1)
      t.unmodelled("gradient_accumulation_steps in a pipeline, as each has its own bubble");
  }
  t.set("training.micro_batch", t.divided(batch, product_of({dp, passes}), field, "sequences"),
        field);
}

void map_maxtext_pipeline(Translation& t, JaxMesh& mesh) {
  const std::int64_t pp = mesh.pp();
  if (pp == 1) return;
  t.set("parallel.pp", pp, "ici_pipeline_parallelism");
  const std::string field = "num_layers_per_pipeline_stage";
  std::int64_t layers = t.fields.count_or_rest("pipeline_parallel_layers", -1);
  const ImportedValue* dense = t.config.find("model.dense_layers");
  if (layers < 0) layers = t.model().layers - (dense == nullptr ? 0 : std::stoll(dense->text));
  if (layers != t.model().layers) {
    throw t.fields.error(
        "pipeline_parallel_layers",
        fmt::format("so {} layers run outside the pipeline, which is not modelled.",
                    t.model().layers - layers));
  }
  const std::int64_t repeats =
      t.divided(layers, product_of({pp, t.fields.count(field, 1)}), field, "layers");
  t.set("parallel.schedule", repeats == 1 ? "gpipe" : "interleaved", field);
  t.set("parallel.stage_split", "even");
  if (repeats == 1) return;
  t.set("parallel.virtual_stages", repeats, field);
  t.unmodelled(
      "the circular pipeline, for which interleaved stands in, though it keeps fewer activations");
}

void map_maxtext_context(Translation& t, JaxMesh& mesh) {
  if (mesh.sp() == 1) return;
  const std::string field = "context_parallel_strategy";
  t.set("parallel.sp", mesh.sp(), "ici_context_parallelism");
  t.set("parallel.sp_style",
        t.fields.meaning(field, "all_gather",
                         "all_gather=allgather ring=ring ulysses=ulysses usp=ring"),
        field);
  if (const std::int64_t inner = mesh.size({"context_usp_ulysses"}); inner > 1)
    t.set("parallel.ulysses_degree", inner, field);
}

}  // namespace

void map_mesh(Translation& t) {
  JaxMesh mesh(t);
  t.derive({"cluster.devices"}, [&] {
    t.set("cluster.devices",
          t.divided(mesh.devices(), mesh.cores(), "compile_topology", "devices"));
  });
  t.derive({"training.global_batch", "training.micro_batch"}, [&] { map_maxtext_batch(t, mesh); });
  t.derive({"parallel.tp"}, [&] {
    if (mesh.tp() > 1) t.set("parallel.tp", mesh.tp(), "ici_tensor_parallelism");
  });
  t.derive({"parallel.ep"}, [&] {
    if (mesh.size({"expert"}) > 1)
      t.set("parallel.ep", mesh.size({"expert"}), "ici_expert_parallelism");
  });
  t.derive({"parallel.sp", "parallel.sp_style"}, [&] { map_maxtext_context(t, mesh); });
  t.derive({"parallel.pp", "parallel.schedule"}, [&] { map_maxtext_pipeline(t, mesh); });
  t.derive({"parallel.zero", "parallel.zero_group"}, [&] { map_maxtext_sharding(t, mesh); });
  if (t.config.find("cluster.devices")->text.empty()) return;
  if (!t.has_cluster() && t.fields.text("compile_topology").empty() &&
      t.fields.text("hardware", "tpu") == "tpu") {
    t.config.undetermined.emplace_back(
        "whether two of JAX's devices are one chip, as on TPU v7: give --set cluster=NAME to "
        "`import`");
  }
  // A slice is a scale-up domain, so the cluster must have domains of that size.
  t.derive({"cluster.scale_up.size"}, [&] {
    const std::int64_t slices = mesh.slices();
    if (slices == 1 || t.fields.text("hardware", "tpu") != "tpu") return;
    t.set("cluster.scale_up.size", mesh.devices() / slices / mesh.cores());
    if (t.has_cluster()) return;
    t.config.undetermined.emplace_back(
        "the cluster: `run --set cluster=NAME` would replace the size of its slices, so give that "
        "to `import`");
  });
}

}  // namespace stepcast::maxtext
