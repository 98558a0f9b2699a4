#include "sim/engine.h"

#include <map>
#include <optional>
#include <utility>

#include "core/activity.h"
#include "sim/engine/event_loop.h"

namespace stepcast {

namespace {

double expert_tokens_of(Rank rank, const Mesh& mesh, const DeviceVariation& variation) {
  const double others = variation.other_expert_ranks;
  return others == 1 || mesh.coordinate(rank, mesh.axis("ep")) == 0 ? 1 : others;
}

/// By rank, a number that differs between ranks whose kernels take different times. May be empty.
std::vector<double> rank_colours(const Mesh& mesh, const DeviceVariation& variation) {
  const bool has_documents = !variation.documents_of_replica.empty();
  if (!has_documents && variation.other_expert_ranks == 1) return variation.slowness;
  std::map<std::tuple<int, double, double>, int> known;
  std::vector<double> colours;
  colours.reserve(mesh.ranks());
  for (Rank rank = 0; rank < mesh.ranks(); ++rank) {
    const std::tuple kind{has_documents ? mesh.coordinate(rank, mesh.axis("dp")) : 0,
                          variation.slowness.empty() ? 1 : variation.slowness[rank],
                          expert_tokens_of(rank, mesh, variation)};
    colours.push_back(known.try_emplace(kind, length(known)).first->second);
  }
  return colours;
}

/// A dispatcher's kernels keep their multiprocessors from the kernels beside them.
double dispatch_slowdown(const std::vector<CommunicatorUse>& uses, const Device& device,
                         const Runtime& runtime) {
  if (device.rates.multiprocessors == 0) return runtime.overlap_slowdown;
  int taken = 0;
  for (const CommunicatorUse& use : uses) {
    for (const CallType& call : use.calls) taken = std::max(taken, call.dispatch.multiprocessors);
  }
  return 1.0 * std::min(taken, device.rates.multiprocessors - 1) / device.rates.multiprocessors;
}

/// Compiles the blocks for each device and load, on first use.
class CompiledPrograms {
 public:
  CompiledPrograms(const Program& program, const Device& device, const Runtime& runtime,
                   const DeviceVariation& variation)
      : program_(program), device_(device), runtime_(runtime), variation_(variation) {}

  /// `documents` is an index into the lengths, or absent for their mean.
  std::span<const CompiledBlock> blocks(Rank rank, std::optional<int> documents = {}) {
    const int stage = program_.stage_of(rank);
    const double tokens = expert_tokens_of(rank, program_.mesh, variation_);
    const bool is_common = variation_.stage_devices.empty();
    std::vector<CompiledBlock>& compiled = compiled_[{is_common ? 0 : stage, documents, tokens}];
    if (!compiled.empty()) return compiled;
    compiled.reserve(program_.blocks.size());
    for (const Block& block : program_.blocks) {
      compiled.emplace_back(
          block, program_.streams, is_common ? device_ : variation_.stage_devices[stage],
          runtime_.launch_costs(),
          RankLoad{documents ? variation_.document_lengths[*documents] : DocumentLength(), tokens});
    }
    return compiled;
  }

  std::span<const std::span<const CompiledBlock>> blocks_by_micro_batch(Rank rank) {
    if (variation_.documents_of_replica.empty()) return {};
    auto& own = by_micro_batch_.emplace_back();
    const int replica = program_.mesh.coordinate(rank, program_.mesh.axis("dp"));
    for (const int documents : variation_.documents_of_replica[replica])
      own.push_back(blocks(rank, documents));
    return own;
  }

 private:
  const Program& program_;
  const Device& device_;
  const Runtime& runtime_;
  const DeviceVariation& variation_;
  std::map<std::tuple<int, std::optional<int>, double>, std::vector<CompiledBlock>> compiled_;
  std::vector<std::vector<std::span<const CompiledBlock>>> by_micro_batch_;
};

}  // namespace

Outcome run_program(const Program& program, const Device& device, const Runtime& runtime,
                    CollectiveLibrary& library, const EngineOptions& options,
                    const DeviceVariation& variation) {
  const Activity activity("planning and routing the collectives");
  const std::vector<CommunicatorUse> uses = find_communicator_uses(program);
  Folding folding =
      options.fold ? Folding::find(program, uses, library, rank_colours(program.mesh, variation))
                   : Folding::none(program, library.topology());
  const FoldedGroups folded = fold_groups(program, uses, folding, library);

  CompiledPrograms compiled(program, device, runtime, variation);
  std::vector<RankHardware> hardware;
  for (const Folding::RankClass& ranks : folding.rank_classes()) {
    hardware.push_back({compiled.blocks(ranks.first),
                        variation.slowness.empty() ? 1 : variation.slowness[ranks.first],
                        folded.group_of_slot[hardware.size()],
                        compiled.blocks_by_micro_batch(ranks.first)});
  }
  Runtime of_job = runtime;
  of_job.step_overhead = runtime.delay_before_step(program.mesh.ranks());
  const std::vector<CompiledRoutine> routines =
      compile_routines(program.routines, runtime.pass_overhead, options.timeline);
  Outcome outcome = EventLoop({program, routines, folding, folded, of_job,
                               dispatch_slowdown(uses, device, runtime)},
                              options, hardware)
                        .run();
  outcome.folding = std::move(folding);
  return outcome;
}

}  // namespace stepcast
