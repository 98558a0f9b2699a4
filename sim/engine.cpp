#include "sim/engine.h"

#include <map>
#include <optional>
#include <utility>

#include "core/activity.h"
#include "sim/engine/event_loop.h"

namespace stepcast {

namespace {

/// By rank, a number that differs between ranks whose kernels take different times. May be empty.
std::vector<double> rank_colours(const Mesh& mesh, const DeviceVariation& variation) {
  if (variation.documents_of_replica.empty()) return variation.slowness;
  std::map<std::pair<int, double>, int> known;
  std::vector<double> colours;
  colours.reserve(mesh.ranks());
  for (Rank rank = 0; rank < mesh.ranks(); ++rank) {
    const std::pair kind{mesh.coordinate(rank, mesh.axis("dp")),
                         variation.slowness.empty() ? 1 : variation.slowness[rank]};
    colours.push_back(known.try_emplace(kind, length(known)).first->second);
  }
  return colours;
}

/// Compiles the blocks for each device and length of documents, on first use.
class CompiledPrograms {
 public:
  CompiledPrograms(const Program& program, const Device& device, const Runtime& runtime,
                   const DeviceVariation& variation)
      : program_(program), device_(device), runtime_(runtime), variation_(variation) {}

  /// `documents` is an index into the lengths, or absent for their mean.
  std::span<const CompiledBlock> blocks(int stage, std::optional<int> documents = {}) {
    const bool is_common = variation_.stage_devices.empty();
    std::vector<CompiledBlock>& compiled = compiled_[{is_common ? 0 : stage, documents}];
    if (!compiled.empty()) return compiled;
    compiled.reserve(program_.blocks.size());
    for (const Block& block : program_.blocks) {
      compiled.emplace_back(block, program_.streams,
                            is_common ? device_ : variation_.stage_devices[stage],
                            runtime_.launch_cost,
                            documents ? variation_.document_lengths[*documents] : DocumentLength());
    }
    return compiled;
  }

  std::span<const std::span<const CompiledBlock>> blocks_by_micro_batch(Rank rank) {
    if (variation_.documents_of_replica.empty()) return {};
    auto& own = by_micro_batch_.emplace_back();
    const int replica = program_.mesh.coordinate(rank, program_.mesh.axis("dp"));
    for (const int documents : variation_.documents_of_replica[replica])
      own.push_back(blocks(program_.stage_of(rank), documents));
    return own;
  }

 private:
  const Program& program_;
  const Device& device_;
  const Runtime& runtime_;
  const DeviceVariation& variation_;
  std::map<std::pair<int, std::optional<int>>, std::vector<CompiledBlock>> compiled_;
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
    hardware.push_back({compiled.blocks(program.stage_of(ranks.first)),
                        variation.slowness.empty() ? 1 : variation.slowness[ranks.first],
                        folded.group_of_slot[hardware.size()],
                        compiled.blocks_by_micro_batch(ranks.first)});
  }
  Outcome outcome = EventLoop({program, folding, folded, runtime}, options, hardware).run();
  outcome.folding = std::move(folding);
  return outcome;
}

}  // namespace stepcast
