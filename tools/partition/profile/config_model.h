#pragma once

// A config's model as a graph to cut. It is lowered exactly as `run` lowers it, so a cut between
// whole layers gives `run`'s program. A module that a cut divides is lowered again in parts.

#include <memory>
#include <mutex>

#include "scenario/scenario.h"
#include "tools/partition/profile/module_parts.h"

namespace stepcast {

/// The model under one layout. Threads may share it.
class LoweredModel {
 public:
  LoweredModel(Job job, Device device);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const Device& device() const { return device_; }
  /// For one micro-batch on one rank. Operators are called like `layer3.attention`.
  [[nodiscard]] const OperatorGraph& graph() const { return graph_; }
  /// The operators that hold the embedding's and the head's tied weight, or none.
  [[nodiscard]] const std::vector<int>& tied_users() const { return tied_users_; }

  /// Fills in which modules the step has on which chunks, and the memory that `chunks` pass on.
  /// `job` may differ from this one's in its schedule alone, and must outlive the result.
  BlockLibrary place(const Job& job, const ChunkAssignment& chunk_of, ChunkGraph& chunks,
                     TrainingStep& step) const;

 private:
  struct LoweredPart {
    ModuleState state;
    std::map<Phase, Block> blocks;
    ModuleRole role = ModuleRole::layer;
  };

  [[nodiscard]] bool stores_tied_weight(ModuleId module) const;
  [[nodiscard]] ModuleProfile profile_with_optimizer(ModuleId module) const;
  void append_position(const ModuleProfile& profile);
  const LoweredPart& lowered_part(ModuleId module, const std::vector<bool>& keeps) const;

  Job job_;
  Device device_;
  /// Parts are cut out of the modules before the optimizer is added, and get their own.
  Modules bare_modules_;
  std::map<ModuleId, ModuleProfile> bare_profiles_;
  std::shared_ptr<const Modules> modules_;
  BlockLibrary blocks_;
  OperatorGraph graph_{.trains = true};
  /// By position: the number of its first operator.
  std::vector<int> first_ops_;
  std::vector<int> tied_users_;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<ModuleId, std::vector<bool>>, LoweredPart> parts_;
};

/// Lowers the model for each size of pipeline that is asked for, once. Threads may share it.
class ConfigModel {
 public:
  /// Keeps the settings' ZeRO, and drops the rest of their layout.
  explicit ConfigModel(const Settings& settings);

  /// The job on one device. A partition reads its batch and its memory limits.
  [[nodiscard]] const Scenario& scenario() const { return scenario_; }
  /// With the dp, pp, schedule and chunks of `pipeline`. Throws an InputError if `run` would refuse
  /// the config's ZeRO with these.
  Job job(const Layout& pipeline) const;  // NOLINT(modernize-use-nodiscard): also a check
  /// If `pipeline` doesn't say where a tied weight's users are, they are at the model's two ends.
  [[nodiscard]] const LoweredModel& lowered(const Layout& pipeline) const;

 private:
  Settings settings_;
  Scenario scenario_;
  mutable std::mutex mutex_;
  /// By dp, pp, and whether the tied weight is held once.
  mutable std::map<std::tuple<int, int, bool>, LoweredModel> lowered_;
};

}  // namespace stepcast
