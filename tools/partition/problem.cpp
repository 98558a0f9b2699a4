#include "tools/partition/problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/files.h"
#include "core/quantity.h"
#include "scenario/cluster/link_files.h"
#include "scenario/config/checks.h"
#include "scenario/config/document.h"
#include "scenario/config/read_documents.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/schema.h"
#include "scenario/stragglers.h"
#include "tools/partition/profile/config_model.h"
#include "workload/pipeline/schedule_text.h"

namespace stepcast {
namespace {

/// The default cluster is a node of eight 32 GiB devices on PCIe, at the rate that
/// Parmesan's paper gives for inside a host.
constexpr int default_devices = 8;
constexpr const char* default_bandwidth = "11 GB/s";
constexpr const char* default_memory = "32 GiB";

class ProblemReader {
 public:
  explicit ProblemReader(const PartitionInput& request)
      : request_(request),
        format_(format_of_profile(request.graph)),
        problem_{.objective = request.objective,
                 .stages = request.stages,
                 .replicas = request.replicas,
                 .micro_batches = request.micro_batches,
                 .batches = request.batches.value_or(1)} {}

  PartitionProblem run() && {
    check_flags();
    read_settings();
    if (format_ == ProfileFormat::config) {
      adopt_layout();
      warn_of_unused_keys();
    } else {
      read_profile();
    }
    read_schedule();
    if (format_ != ProfileFormat::config) check_recomputation();
    read_cluster();
    if (format_ == ProfileFormat::config) read_model();
    return std::move(problem_);
  }

 private:
  void check_flags() const {
    const auto refuse = [&](bool is_given, std::string_view flag, std::string_view instead = "") {
      if (!is_given) return;
      throw InputError(fmt::format("--{} has no meaning for {} input. {}", flag, name_of(format_),
                                   instead.empty() ? "Leave it out." : instead));
    };
    const bool is_config = format_ == ProfileFormat::config;
    const bool is_other = format_ != ProfileFormat::parmesan;
    refuse(is_config && request_.micro_batches, "micro-batches", "Set training.global_batch.");
    refuse(is_config && request_.batches, "batches", "Set training.global_batch.");
    refuse((is_config || format_ == ProfileFormat::dnn_partitioning) && request_.optimizer_states,
           "optimizer-states");
    refuse(is_other && request_.edges, "edges");
    refuse(is_other && request_.time_unit, "time-unit");
    refuse(is_other && request_.size_unit, "size-unit");
  }

  void read_settings() {
    Settings::Map values;
    if (format_ == ProfileFormat::config) {
      values = read_config_file(request_.graph, request_.overrides).values;
    } else {
      for (const std::string& assignment : request_.overrides) apply_override(values, assignment);
      for (const auto& [key, setting] : values) {
        if (uses_of(key).profile) continue;
        throw InputError({"--set"}, key + " can't change a profiled graph. Leave it out.");
      }
      has_cluster_ = values.contains("cluster.base");
      if (!has_cluster_) values.try_emplace("software.base", Setting{"ideal"});
    }
    for (const auto& [flag, key, value] : request_.flags) {
      apply_changes(values, key,
                    read_scalar(value, key, {.source = "--" + flag, .from_user = true}));
    }
    settings_ = resolve_settings(request_.graph, std::move(values));
    refuse_uneven_devices(settings_, "a partition");
    if (settings_.has("parallel.placement"))
      throw settings_.error({"parallel.placement"},
                            "a partition with parallel.placement is not built.");
  }

  void read_profile() {
    ProfileOptions options{.edges = request_.edges.value_or(""),
                           .bandwidth = parse_bandwidth(default_bandwidth)};
    options.time_unit = request_.time_unit.value_or(options.time_unit);
    options.size_unit = request_.size_unit.value_or(options.size_unit);
    options.optimizer_states = request_.optimizer_states.value_or(options.optimizer_states);
    constexpr std::array readers{read_parmesan, read_pipedream, read_dnn_partitioning};
    problem_.profile = readers.at(static_cast<std::size_t>(format_))(request_.graph, options);
    const Profile& profile = problem_.profile;
    problem_.warnings = profile.warnings;
    // A truncated file may have lost its edges.
    if (profile.graph.tensors.empty() && length(profile.graph.ops) > 1)
      problem_.warnings.push_back(profile.files.back().string() + " has no edges.");
  }

  /// A config's pp and dp fix the size, unless they were chosen with degrees that a partition
  /// lacks.
  void adopt_layout() {
    refuse_sheets(settings_, "a partition");
    if (settings_.choice<Offload>("training.offload") != Offload::none ||
        settings_.has("training.recompute_layers")) {
      throw settings_.error(
          {"training.offload", "training.recompute_layers"},
          "a partition with training.offload or training.recompute_layers is not built.");
    }
    for (const char* key : {"training.offload_modules", "training.offloaded_tensors"}) {
      if (settings_.has(key))
        throw settings_.error({key}, fmt::format("a partition with {} is not built.", key));
    }
    if (read_documents(settings_).varies())
      throw settings_.error(
          {"training.documents"},
          "a partition with several lengths in training.documents is not built. Give one.");
    std::vector<std::string> dropped;
    for (const auto& [key, setting] : settings_.values()) {
      const bool is_plain = setting.text == "1";
      const bool is_used = key == "parallel.pp" || key == "parallel.dp" ||
                           key.starts_with("parallel.zero") || uses_of(key).profile;
      if (!uses_of(key).model) continue;
      if (key.starts_with("parallel.") && !setting.where.source.empty() && !is_plain && !is_used)
        dropped.push_back(key);
    }
    if (!dropped.empty()) {
      for (const char* key : {"parallel.pp", "parallel.dp"}) {
        if (settings_.is_given(key)) dropped.emplace_back(key);
      }
      problem_.warnings.push_back(fmt::format(
          "a replica of a stage is one device, so the config's layout ({}) is not used. --stages "
          "and --replicas fix one.",
          fmt::join(dropped, ", ")));
      return;
    }
    for (const auto& [key, degree] :
         {std::pair{"parallel.pp", &problem_.stages}, {"parallel.dp", &problem_.replicas}}) {
      if (!*degree && settings_.has(key) && !settings_.at(key).where.source.empty())
        *degree = settings_.count(key);
    }
  }

  void warn_of_unused_keys() {
    std::vector<std::string> idle;
    for (const auto& [key, setting] : settings_.values()) {
      // An example's layout is worth a warning too, but a preset's keys are not.
      const bool is_chosen =
          setting.from_user || (key.starts_with("parallel.") && settings_.is_given(key));
      if (is_chosen && !uses_of(key).model) idle.push_back(key);
    }
    if (!idle.empty())
      problem_.warnings.push_back(
          fmt::format("a partition doesn't use {}.", fmt::join(idle, ", ")));
  }

  void read_schedule_file() {
    const Setting given = settings_.at("parallel.schedule_file");
    const std::filesystem::path path = given.folder / given.text;
    const std::string text = at_location(given.where, [&] { return read_file(path, 16_MiB); });
    const Schedule& schedule = problem_.custom_schedule = parse_schedule(text, path.string());
    at_location({path.string()}, [&] { check_schedule(schedule); });
    problem_.stages = problem_.stages.value_or(length(schedule.stages));
    problem_.chunks_per_stage = length(schedule.stage_of_chunk) / length(schedule.stages);
  }

  void read_schedule() {
    const std::string chunks_key = "parallel.virtual_stages";
    const int asked = settings_.has(chunks_key) ? settings_.count(chunks_key) : 1;
    if (settings_.has("parallel.schedule_file"))
      settings_.set_default("parallel.schedule", "custom");
    settings_.set_default("parallel.schedule", asked > 1 ? "interleaved" : "1f1b");
    const auto kind = problem_.schedule = settings_.choice<ScheduleKind>("parallel.schedule");
    const ScheduleTraits& traits = traits_of(kind);
    if (traits.from_file) {
      read_schedule_file();
    } else {
      forbid(settings_, {"parallel.schedule_file"}, "parallel.schedule custom");
      if (traits.v_shaped && !traits.bidirectional) problem_.chunks_per_stage = 2;
      if (traits.interleaves) problem_.chunks_per_stage = settings_.has(chunks_key) ? asked : 2;
    }
    if (asked > 1 && !traits.interleaves && asked != problem_.chunks_per_stage) {
      throw settings_.error({chunks_key}, fmt::format("{} virtual stages need the schedule "
                                                      "interleaved, and this is {}.",
                                                      asked, name_of(kind)));
    }
    if (settings_.has(chunks_key) && asked < problem_.chunks_per_stage) {
      throw settings_.error({chunks_key},
                            fmt::format("{} has {} virtual stages, not {}.", name_of(kind),
                                        problem_.chunks_per_stage, asked));
    }
    if (problem_.objective == CutObjective::max_load &&
        (traits.v_shaped || traits.from_file || problem_.chunks_per_stage > 1)) {
      throw InputError(
          "max-load is a measure for one part of the graph on each stage. Use gpipe, 1f1b, zb-1p "
          "or zb-2p.");
    }
    problem_.recompute = settings_.choice<Recompute>("training.recompute");
    const bool is_partial =
        problem_.recompute != Recompute::none && problem_.recompute != Recompute::full;
    if (is_partial && format_ != ProfileFormat::config) {
      throw settings_.error({"training.recompute"},
                            fmt::format("a profile doesn't say what `{}` would repeat. Use full.",
                                        name_of(problem_.recompute)));
    }
    problem_.overlaps =
        !settings_.has("software.pp_overlap") || settings_.flag("software.pp_overlap");
  }

  void check_recomputation() {
    const OperatorGraph& graph = problem_.profile.graph;
    if (problem_.recomputes_chunks() && !graph.trains) {
      problem_.warnings.emplace_back("the graph has no backward pass, so nothing is recomputed.");
      problem_.recompute = Recompute::none;
    }
    if (problem_.recomputes_chunks() && graph.memory_is_static)
      problem_.warnings.emplace_back(
          "this format's sizes are fixed, so recomputing only adds time.");
  }

  /// Whether the given degrees leave nothing to search that would need more devices.
  [[nodiscard]] bool do_degrees_give_devices() const {
    return problem_.stages && (problem_.replicas || problem_.objective == CutObjective::max_load);
  }

  [[nodiscard]] std::int64_t count_devices() const {
    if (settings_.has("cluster.devices")) return settings_.count("cluster.devices");
    if (settings_.has("cluster.scale_out.links")) {
      const Setting& links = settings_.at("cluster.scale_out.links");
      return at_location(links.where, [&] { return devices_in_links(links.folder / links.text); });
    }
    const std::int64_t stages = problem_.stages.value_or(1);
    const std::int64_t replicas = problem_.replicas.value_or(1);
    const std::optional<int> listed = problem_.profile.devices;
    if (do_degrees_give_devices()) {
      return std::max<std::int64_t>(stages * replicas, problem_.replicas ? 1 : listed.value_or(1));
    }
    const std::int64_t devices = listed.value_or(default_devices);
    return problem_.objective == CutObjective::max_load ? devices * replicas
                                                        : std::max({devices, replicas, stages});
  }

  /// Fills in what the user has left open, and says so.
  void assume_cluster() {
    const std::string memory_key = "cluster.device.memory";
    const std::optional<Bytes> listed = problem_.profile.memory;
    std::vector<std::string> assumed;
    if (!settings_.has("cluster.devices") && !settings_.has("cluster.scale_out.links") &&
        !do_degrees_give_devices() && !problem_.profile.devices)
      assumed.push_back(counted(problem_.devices, "device", "devices") + " (--devices)");
    if (!has_cluster_) {
      settings_.set_default("cluster.scale_out.latency", "0 us");
      if (!settings_.has("cluster.scale_out.links") &&
          !settings_.has("cluster.scale_out.bandwidth") && problem_.devices > 1) {
        settings_.set("cluster.scale_out.bandwidth", default_bandwidth);
        assumed.push_back(
            fmt::format("a switch with ports of {} (--bandwidth)", default_bandwidth));
      }
      if (!settings_.has(memory_key) && !listed)
        assumed.push_back(fmt::format("{} on each device (--memory)", default_memory));
      settings_.set_default(memory_key,
                            listed ? fmt::format("{} B", listed->count()) : default_memory);
    }
    if (!assumed.empty())
      problem_.warnings.push_back(fmt::format("assuming {}.", fmt::join(assumed, ", ")));
  }

  void read_cluster() {
    const std::int64_t devices = count_devices();
    check_value(*find_key("cluster.devices"), std::to_string(devices));
    problem_.devices = static_cast<int>(devices);
    assume_cluster();
    settings_.set("cluster.devices", std::to_string(problem_.devices));
    problem_.memory = parse_bytes(settings_.text("cluster.device.memory"));
    problem_.interconnect =
        read_interconnect(settings_, Mesh({{"ranks", problem_.devices}}), problem_.warnings);
    // The mapper optimizes for rings, and the collective library cannot see a custom graph's rates.
    if (settings_.has("cluster.scale_out.links"))
      problem_.interconnect.collectives.algorithms.try_emplace(CollectiveKind::all_reduce,
                                                               Algorithm::ring);
    problem_.memory_overheads = settings_.read<MemoryOverheads>();
    if (problem_.memory_overheads.runtime > problem_.memory) {
      throw InputError(fmt::format(
          "a device has {}, but software.runtime_memory alone takes {}. Raise --memory.",
          pretty(problem_.memory), pretty(problem_.memory_overheads.runtime)));
    }
    problem_.runtime = read_runtime(settings_);
    // Measured times already include the host's overheads.
    if (format_ != ProfileFormat::config) problem_.runtime = problem_.runtime.without_host();
  }

  void read_model() {
    problem_.model = std::make_shared<const ConfigModel>(settings_);
    const LoweredModel& on_one_device = problem_.model->lowered(problem_.layout(1, 1));
    problem_.profile.name = std::filesystem::path(request_.graph).stem().string();
    problem_.profile.files = {request_.graph};
    problem_.profile.graph = on_one_device.graph();
    problem_.batches = on_one_device.job().micro_batches();
    problem_.overlaps = on_one_device.job().framework.pp_overlap;
  }

  const PartitionInput& request_;
  ProfileFormat format_;
  PartitionProblem problem_;
  Settings settings_;
  /// Whether a preset, a cluster file or a config describes the cluster.
  bool has_cluster_ = true;
};

}  // namespace

Layout PartitionProblem::layout(int stage_count, int replica_count) const {
  return {.dp = replica_count,
          .pp = stage_count,
          .schedule = schedule,
          .virtual_stages = traits_of(schedule).v_shaped ? 2 : chunks_per_stage,
          .custom_schedule = custom_schedule};
}

PartitionProblem read_partition_problem(const PartitionInput& request) {
  return ProblemReader(request).run();
}

}  // namespace stepcast
