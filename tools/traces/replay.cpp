#include "tools/traces/replay.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "scenario/config/document.h"
#include "tools/traces/chakra/find_files.h"
#include "tools/traces/chakra/groups.h"
#include "tools/traces/chakra/recording.h"
#include "tools/traces/chakra/to_program.h"
#include "tools/traces/chakra/trace_file.h"
#include "tools/traces/job_metadata.h"
#include "workload/program/kernels.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

constexpr int max_repeats = 8;

/// What a device lacks for this kernel, or nothing.
std::string missing_rate(const Kernel& kernel, const Device& device, bool is_cluster) {
  return std::visit(
      [&]<class Cost>(const Cost& cost) -> std::string {
        if constexpr (std::is_same_v<Cost, HostCopy>) {
          if (device.host_bandwidth == Bandwidth()) return "cluster.device.host_bandwidth";
        } else if constexpr (!std::is_same_v<Cost, Duration>) {
          if (device.peak.contains(cost.type)) return "";
          if (!is_cluster) return "peak-perf and local-mem-bw in the system file";
          if (flops_of(kernel).count > 0)
            return fmt::format("cluster.device.flops.{}", name_of(cost.type));
        }
        return "";
      },
      kernel);
}

/// The engine treats ranks with different work as stages, but their waits are no pipeline bubble.
void count_waits_as_communication(const Program& program, Outcome& outcome) {
  for (const Block& block : program.blocks) {
    for (const Task& task : block.tasks) {
      const auto* call = std::get_if<Communication>(&task.work);
      if (call != nullptr && call->kind == CollectiveKind::send) return;
    }
  }
  for (RankOutcome& rank : outcome.classes)
    rank.times.exposed_comm += std::exchange(rank.times.bubble, {});
}

class Replayer {
 public:
  explicit Replayer(const ReplayInput& request)
      : request_(request), files_(chakra::find_trace_files(request.prefix)) {
    chakra::TraceReader reader;
    const chakra::Trace& first = reader.read(files_.front());
    metadata_ = first.attributes;
    is_recorded_ = first.is_recorded;
    is_from_stg_ = std::ranges::any_of(
        first.nodes, [](const chakra::Node& node) { return node.name.ends_with("@0_COMP"); });
    groups_ = read_groups();
    if (is_recorded_ && files_.size() == 1)
      single_rank_ = at_location({files_.front().string()},
                                 [&] { return chakra::recorded_job(first, groups_); });
  }

  ReplayResult run() && {
    read_machine();
    match_ranks();
    warn_of_differences();
    if (is_from_stg_) {
      warnings_.emplace_back(
          "STG counts elements and multiply-adds. They are taken as bytes and FLOPs, as ASTRA-sim "
          "takes them, which halves 16-bit traffic and matmuls.");
    }
    // Traces of earlier releases have 1 here, and lack the waits for the step before.
    const int repeats =
        result_.has_job_metadata
            ? at_location(
                  {files_.front().string()},
                  [&] { return std::clamp(metadata_.whole("steps_overlap"), 1, max_repeats); })
            : 1;
    if (metadata_.has("steps_overlap") && repeats == 1)
      warnings_.emplace_back(
          "this is one step alone. Its schedule overlaps steps, so `run` gives a shorter period.");
    chakra::TraceProgram read =
        chakra::read_program(files_,
                             {.ranks = ranks(),
                              .dimensions = machine_.dimensions,
                              .groups = std::move(single_rank_ ? single_rank_->groups : groups_),
                              .uses_attributes = result_.has_job_metadata,
                              .is_single_rank = single_rank_.has_value(),
                              .is_cluster = !request_.astra},
                             machine_.rules);
    warnings_.insert(warnings_.end(), read.warnings.begin(), read.warnings.end());
    result_.prediction.step.program = std::move(read.program);
    result_.prediction.step.program.repeats = repeats;
    check_rates();
    simulate_program();
    at_location({files_.front().string()}, [&] { summarize(read.metadata); });
    result_.prediction.warnings = std::move(warnings_);
    return std::move(result_);
  }

 private:
  [[nodiscard]] int ranks() const {
    return std::reduce(machine_.dimensions.begin(), machine_.dimensions.end(), 1,
                       std::multiplies());
  }

  /// The default number of devices.
  [[nodiscard]] int devices_of_traces() const {
    return single_rank_ && single_rank_->partial_call.empty() ? std::max(1, single_rank_->ranks)
                                                              : length(files_);
  }

  [[nodiscard]] bool names_software() const {
    return std::ranges::any_of(request_.overrides, [](const std::string& assignment) {
      return assignment.starts_with("software.base=") || assignment.starts_with("software=");
    });
  }

  /// The profile that the traces were generated for, if they say.
  [[nodiscard]] Settings::Map own_software() const {
    const std::string software = metadata_.text("software");
    if (software.empty()) return {};
    return read_document(software, "software",
                         {.source = files_.front().string(), .has_lines = false});
  }

  /// What the traces were generated with, and this replay can't follow.
  void warn_of_differences() {
    std::vector<std::string> kept;
    for (const auto& [key, setting] : names_software() ? own_software() : Settings::Map()) {
      if (!uses_of(key).replay && !key.starts_with("software.range") && settings_ &&
          settings_->has(key) && settings_->text(key) != setting.text)
        kept.push_back(key);
    }
    if (!kept.empty()) {
      warnings_.push_back(fmt::format(
          "this software changes only the timing, and the traces keep their own {}. So the result "
          "is that of neither. To compare the two, generate again with --set software=NAME.",
          fmt::join(kept, ", ")));
    }
    if (const std::string precision = metadata_.text("precision");
        request_.astra && !machine_.rules.recorded_compute &&
        (precision == "fp32" || precision == "fp8"))
      warnings_.push_back(fmt::format(
          "the job is in {0}, and every kernel runs at peak-perf. Give that for {0}.", precision));
  }

  /// The software is the one that the traces were generated for, unless the user names another.
  Settings cluster_settings() {
    Settings::Map values = names_software() ? Settings::Map() : own_software();
    // Traces without launch counts have one for each task, which is what their cost was fitted to.
    if (!values.empty()) values.try_emplace("software.batched_launch_cost", Setting{"0 us"});
    for (const std::string& assignment : request_.overrides) {
      apply_override(values, assignment);
      check_replay_override(assignment, warnings_);
    }
    return resolve_settings("--cluster", std::move(values));
  }

  void read_machine() {
    if (request_.astra) {
      machine_ = astra_machine(*request_.astra, warnings_);
    } else {
      const Settings& settings = settings_.emplace(cluster_settings());
      machine_ = cluster_machine(
          settings,
          settings.has("cluster.devices") ? settings.count("cluster.devices") : devices_of_traces(),
          warnings_);
    }
    machine_.rules.recorded_compute =
        request_.compute ? request_.compute == ComputeCost::recorded
                         : machine_.rules.recorded_compute || machine_.rules.recorded_all;
    machine_.rules.one_communication = request_.one_communication;
    result_.has_job_metadata =
        !request_.astra && !request_.one_communication && !metadata_.text("streams").empty();
    // Without streams, nothing says in which order a host would launch the nodes. A recorded
    // duration holds its slowdown already.
    if (!result_.has_job_metadata)
      machine_.runtime = is_recorded_ ? Runtime() : machine_.runtime.without_host();
  }

  /// Gives every rank a file.
  void match_ranks() {
    const int count = length(files_);
    if (single_rank_ && ranks() > 1) {
      if (!single_rank_->partial_call.empty()) {
        throw InputError({files_.front().string()},
                         single_rank_->partial_call +
                             " involves only some ranks, and one recorded rank can stand only for "
                             "a data-parallel job. Give every rank's trace.");
      }
      warnings_.push_back(fmt::format(
          "one rank was recorded, and stands for all {}, as in a data-parallel job.", ranks()));
      files_.resize(ranks(), fs::path(files_.front()));
      return;
    }
    const Location last{files_.back().string()};
    if (const int written = at_location(last, [&] { return metadata_.whole("ranks"); });
        written > count)
      throw InputError(
          last, fmt::format("it is the last trace, but {} ranks were generated: rank {} has none.",
                            written, count));
    if (count == ranks()) return;
    throw InputError(
        last, fmt::format("it is the last of {}, but the {} has {}{}.",
                          counted(count, "trace", "traces"), request_.astra ? "network" : "cluster",
                          request_.astra ? counted(ranks(), "NPU", "NPUs")
                                         : counted(ranks(), "device", "devices"),
                          ranks() > count ? fmt::format(": rank {} has none", count) : ""));
  }

  /// Unless it is named, the group file is where `generate` or STG leaves it.
  chakra::Groups read_groups() {
    if (!request_.group_file.empty())
      return chakra::read_group_file(request_.group_file, &warnings_);
    const fs::path folder = files_.front().parent_path();
    const fs::path usual = chakra::default_group_file(request_.prefix);
    const fs::path of_stg = usual.parent_path() / "comm_group.json";
    const auto exists = [](const fs::path& path) {
      std::error_code unreadable;
      return fs::is_regular_file(path, unreadable);
    };
    if (const fs::path named = folder / metadata_.text("group_file"); exists(named))
      return chakra::read_group_file(named, &warnings_);
    if (!exists(usual) && !exists(of_stg)) return {};
    chakra::Groups groups = chakra::read_group_file(exists(usual) ? usual : of_stg, &warnings_);
    if (exists(usual) && exists(of_stg) && groups != chakra::read_group_file(of_stg)) {
      throw InputError(fmt::format(
          "{} and {} hold different groups. Name the right one with --comm-group-configuration.",
          usual.string(), of_stg.string()));
    }
    return groups;
  }

  void check_rates() const {
    for (const Block& block : result_.prediction.step.program.blocks) {
      for (const Task& task : block.tasks) {
        const auto* kernel = std::get_if<Kernel>(&task.work);
        const std::string missing =
            kernel == nullptr ? "" : missing_rate(*kernel, machine_.device, !request_.astra);
        if (!missing.empty())
          throw InputError({request_.prefix},
                           fmt::format("the node '{}' needs {}, which is missing.",
                                       excerpt(task.name), missing));
      }
    }
  }

  void simulate_program() {
    Prediction& prediction = result_.prediction;
    const Program& program = prediction.step.program;
    if (settings_) {
      // How much of a rack is used depends on the groups, which are known only now.
      std::vector<std::string> given_before;
      machine_.interconnect = read_interconnect(*settings_, program.mesh, given_before);
    }
    const Topology topology =
        machine_.grid ? Topology(*machine_.grid) : Topology(machine_.interconnect.fabric);
    for (Rank rank = 0; rank < program.mesh.ranks(); ++rank) {
      result_.domains.push_back(machine_.grid ? rank / machine_.dimensions.front()
                                              : topology.domain_of(rank));
    }
    CollectiveLibrary library(topology, machine_.interconnect.collectives);
    const DeviceVariation uneven{.slowness =
                                     slowness_of_ranks(machine_.interconnect.faults,
                                                       topology.fabric(), program.mesh.ranks())};
    try {
      prediction.outcome = at_location({request_.prefix}, [&] {
        return run_program(program, machine_.device, machine_.runtime, library, request_.engine,
                           uneven);
      });
    } catch (const SimulationError& error) {
      throw SimulationError(fmt::format("in the traces {} to {}, {}", files_.front().string(),
                                        files_.back().filename().string(), error.what()));
    }
    count_waits_as_communication(program, prediction.outcome);
  }

  /// `metadata` is by stage.
  void summarize(const std::vector<chakra::StepcastAttributes>& metadata) {
    Prediction& prediction = result_.prediction;
    std::vector<BlockSizes> sizes(metadata.size());
    if (!result_.has_job_metadata) {
      sum_usage(sizes, {}, prediction);
      prediction.step_seconds = in_seconds(prediction.outcome.step_time);
      return;
    }
    for (int stage = 0; stage < length(sizes); ++stage)
      sizes[stage] = read_job_metadata(metadata[stage]).block_sizes;
    sum_usage(sizes, machine_.memory_overheads, prediction);
    const JobMetadata job = read_job_metadata(metadata_);
    prediction.totals = job.totals;
    rate_step(machine_.device, job.precision, job.step_tokens, prediction);
    result_.device_memory = machine_.device.memory;
  }

  const ReplayInput& request_;
  std::vector<fs::path> files_;
  /// The first trace's metadata.
  chakra::StepcastAttributes metadata_;
  bool is_recorded_ = false;
  bool is_from_stg_ = false;
  chakra::Groups groups_;
  /// Present if only one rank was recorded.
  std::optional<chakra::RecordedJob> single_rank_;
  /// Absent on ASTRA-sim's files.
  std::optional<Settings> settings_;
  Machine machine_;
  std::vector<std::string> warnings_;
  ReplayResult result_;
};

}  // namespace

void check_replay_override(const std::string& assignment, std::vector<std::string>& warnings) {
  Settings::Map values;
  apply_override(values, assignment);
  for (const auto& [key, setting] : values) {
    if (uses_of(key).replay) continue;
    if (!key.starts_with("cluster."))
      throw InputError({"--set"},
                       key + " can't change a trace. Set it when you generate the traces.");
    warnings.push_back("a replay doesn't use " + key + ".");
  }
}

ReplayResult replay(const ReplayInput& request) { return Replayer(request).run(); }

}  // namespace stepcast
