#include "tools/partition/profile/config_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "scenario/config/document.h"
#include "scenario/config/read_job.h"
#include "workload/layers/totals.h"
#include "workload/program/module_stages.h"

namespace stepcast {
namespace {

Settings without_layout(const Settings& settings) {
  Settings::Map values = settings.values();
  for (const char* section : {"parallel", "cluster.scale_out", "cluster.sites"})
    erase_section(values, section);
  values.erase("cluster.degraded");
  for (const char* key : {"parallel.zero", "parallel.zero_group"}) {
    if (settings.has(key)) values[key] = settings.at(key);
  }
  return resolve_settings(settings.source(), std::move(values));
}

/// One stage with so many replicas. A single replica has no group to shard over.
Settings with_replicas(const Settings& settings, int replicas) {
  Settings::Map values = settings.values();
  if (replicas == 1) values.erase("parallel.zero_group");
  Settings result(settings.source(), std::move(values));
  result.set("cluster.devices", std::to_string(replicas));
  return result;
}

}  // namespace

LoweredModel::LoweredModel(Job job, Device device)
    : job_(std::move(job)),
      device_(std::move(device)),
      bare_modules_(shard_modules(job_)),
      modules_(std::make_shared<const Modules>(with_optimizers(job_, bare_modules_))),
      blocks_(job_, *modules_) {
  std::map<ModuleId, ModuleProfile> profiles;
  for (const ModuleId module : modules_->base_ids()) {
    const Graph& bare = bare_modules_[module];
    std::map<Phase, Block> passes = lower_module(bare, block_options(job_, false));
    bare_profiles_[module] =
        profile_module(bare, passes[Phase::forward], passes[Phase::input_gradient], device_);
    profiles[module] = profile_with_optimizer(module);
  }
  for (int position = 0; position < modules_->positions(); ++position)
    append_position(profiles.at(modules_->base_at(position)));
}

bool LoweredModel::stores_tied_weight(ModuleId module) const {
  return modules_->role(module) != ModuleRole::head || !job_.layout.ends_share_a_stage();
}

/// The backward pass then includes the accumulation of the gradients, and each weight's operator
/// holds a share of the module's resident memory in proportion to the weight's size.
ModuleProfile LoweredModel::profile_with_optimizer(ModuleId module) const {
  const auto block = [&](Phase phase) -> const Block& {
    return blocks_.block(blocks_.find(module, phase).value());
  };
  const bool is_split = blocks_.find(module, Phase::backward).has_value();
  ModuleProfile profile =
      profile_module((*modules_)[module], block(Phase::forward),
                     block(is_split ? Phase::backward : Phase::input_gradient), device_);
  const Graph& bare = bare_modules_[module];
  const bool with_tied = stores_tied_weight(module);
  const auto all = static_cast<double>(stored_parameters(bare, with_tied));
  for (int index = 0; index < length(bare.parameters); ++index) {
    const Tensor weight = bare.parameters[index].weight;
    if (bare[weight].tied && !with_tied) continue;
    const double share = static_cast<double>(bare.local_elements(weight)) / all;
    ProfiledOp& op = profile.ops.at(bare_profiles_.at(module).owner_of_parameter[index]);
    for (const MemoryKind kind : memory_kinds)
      op.resident[kind] += blocks_.state(module).resident[kind].scaled(share);
  }
  return profile;
}

void LoweredModel::append_position(const ModuleProfile& profile) {
  const int position = length(first_ops_);
  const ModuleId module = modules_->base_at(position);
  const ModuleProfile& bare_profile = bare_profiles_.at(module);
  const int first = first_ops_.emplace_back(length(graph_.ops));
  const std::string prefix = modules_->role(module) == ModuleRole::layer
                                 ? fmt::format("layer{}", position - 1)
                                 : modules_->name(module);
  std::map<std::string, int> uses;
  for (ProfiledOp op : profile.ops) {
    const int colour = bare_profile.ops.at(length(graph_.ops) - first).colour;
    op.colour = colour == ProfiledOp::no_colour ? colour : first + colour;
    const int use = ++uses[op.id];
    op.id = fmt::format("{}.{}{}", prefix, op.id, use > 1 ? fmt::format(".{}", use) : "");
    graph_.ops.push_back(std::move(op));
  }
  const auto add_tensor = [&](ProfiledTensor tensor, int first_of_source) {
    tensor.source += first_of_source;
    for (int& reader : tensor.readers) reader += first;
    graph_.tensors.push_back(std::move(tensor));
  };
  if (position > 0) {
    ProfiledTensor input = bare_profiles_.at(modules_->base_at(position - 1)).output.value();
    input.readers = profile.input_readers;
    add_tensor(std::move(input), first_ops_[position - 1]);
  }
  for (const ProfiledTensor& tensor : profile.tensors) add_tensor(tensor, first);

  const Graph& bare = bare_modules_[module];
  const auto tied = std::ranges::find_if(
      bare.parameters, [&](const Parameter& parameter) { return bare[parameter.weight].tied; });
  if (tied == bare.parameters.end()) return;
  graph_.has_tied_weight = true;
  tied_users_.push_back(first + bare_profile.owner_of_parameter[tied - bare.parameters.begin()]);
}

const LoweredModel::LoweredPart& LoweredModel::lowered_part(ModuleId module,
                                                            const std::vector<bool>& keeps) const {
  std::unique_lock lock(mutex_);
  if (const auto known = parts_.find({module, keeps}); known != parts_.end()) return known->second;
  lock.unlock();

  const Graph& whole = bare_modules_[module];
  const ModuleRole role = modules_->role(module);
  ModulePart part = cut_out_part(whole, bare_profiles_.at(module), keeps);
  add_optimizer(part.graph, optimizer_options(job_, role));
  // A part's collectives use the same slots as the whole module's, so any copy of the library does.
  LoweredPart lowered{module_state(job_, part.graph, stores_tied_weight(module)),
                      BlockLibrary(blocks_).lower(part.graph)};
  hold_received(part.received, true, lowered.blocks);
  const bool passes_output_on = part.gives_output && role != ModuleRole::head;
  for (const Phase phase : {Phase::input_gradient, Phase::backward}) {
    if (!lowered.blocks.contains(phase)) continue;
    Task& last = lowered.blocks.at(phase).tasks.back();
    if (part.takes_input)
      last.acquires[MemoryKind::temporary] += whole.local_bytes(whole.input_gradient);
    if (passes_output_on)
      last.releases[MemoryKind::temporary] += whole.local_bytes(whole.output_gradient);
  }
  if (part.takes_input || passes_output_on) lowered.role = role;

  lock.lock();
  return parts_.try_emplace({module, keeps}, std::move(lowered)).first->second;
}

BlockLibrary LoweredModel::place(const Job& job, const ChunkAssignment& chunk_of,
                                 ChunkGraph& chunks, TrainingStep& step) const {
  BlockLibrary blocks = blocks_.for_job(job);
  std::multimap<int, ModuleId> by_chunk;
  // The tensor between two modules changes hands with its transfer, as in `run`.
  std::map<std::pair<int, int>, Bytes> handed_over;
  for (int position = 0, sender = 0; position < length(first_ops_); ++position) {
    const ModuleId module = modules_->base_at(position);
    const ModuleProfile& profile = bare_profiles_.at(module);
    const auto own = std::span(chunk_of).subspan(first_ops_[position], profile.ops.size());
    const std::set<int> holders(own.begin(), own.end());
    for (const int chunk : holders) {
      if (length(holders) == 1) {
        by_chunk.emplace(chunk, module);
        continue;
      }
      std::vector<bool> keeps;
      for (const int each : own) keeps.push_back(each == chunk);
      const LoweredPart& part = lowered_part(module, keeps);
      by_chunk.emplace(chunk, blocks.add_module(part.state, part.blocks, part.role));
    }
    if (position > 0) {
      const Graph& graph = bare_modules_[module];
      const int receiver = own[profile.input_readers.front()];
      handed_over[{sender, receiver}] += graph.local_bytes(graph.input);
      handed_over[{receiver, sender}] += graph.local_bytes(graph.input_gradient);
    }
    if (profile.output) sender = own[profile.output->source];
  }
  for (ChunkEdge& edge : chunks.edges) edge.memory = handed_over[{edge.from, edge.to}];
  if (!tied_users_.empty())
    chunks.tied_chunks = {chunk_of[tied_users_.front()], chunk_of[tied_users_.back()]};

  step.modules = modules_;
  step.shares_tied_weight = job_.layout.ends_share_a_stage();
  for (const auto& [chunk, module] : by_chunk) {
    step.chunk_of.push_back(chunk);
    step.module_of.push_back(module);
  }
  return blocks;
}

ConfigModel::ConfigModel(const Settings& settings)
    : settings_(without_layout(settings)), scenario_(read_scenario(with_replicas(settings_, 1))) {}

Job ConfigModel::job(const Layout& pipeline) const {
  Settings settings = with_replicas(settings_, pipeline.dp);
  // Reading a job fills in defaults, and that of pp overlap depends on the pipeline.
  Settings for_framework = settings;
  Job job = read_job(settings);
  Layout& layout = job.layout;
  layout.pp = pipeline.pp;
  layout.schedule = pipeline.schedule;
  layout.virtual_stages = pipeline.virtual_stages;
  layout.custom_schedule = pipeline.custom_schedule;
  layout.tied_users_share_a_stage = pipeline.tied_users_share_a_stage;
  job.framework.pp_overlap = read_framework(for_framework, job).pp_overlap;
  return job;
}

const LoweredModel& ConfigModel::lowered(const Layout& pipeline) const {
  const std::scoped_lock lock(mutex_);
  const std::tuple key(pipeline.dp, pipeline.pp, pipeline.ends_share_a_stage());
  if (const auto known = lowered_.find(key); known != lowered_.end()) return known->second;
  // The slowest device sets the pace, and so the rates depend on how many are used.
  Device device = read_device(settings_, pipeline.dp * pipeline.pp);
  return lowered_.try_emplace(key, job(pipeline), std::move(device)).first->second;
}

}  // namespace stepcast
