#include "sim/engine.h"

#include <utility>

#include "core/activity.h"
#include "sim/engine/event_loop.h"

namespace stepcast {

Outcome run_program(const Program& program, const Device& device, const Runtime& runtime,
                    CollectiveLibrary& library, const EngineOptions& options,
                    const DeviceVariation& variation) {
  const Activity activity("planning and routing the collectives");
  const std::vector<CommunicatorUse> uses = find_communicator_uses(program);
  Folding folding = options.fold ? Folding::find(program, uses, library, variation.slowness)
                                 : Folding::none(program, library.topology());
  const FoldedGroups folded = fold_groups(program, uses, folding, library);

  // The blocks are compiled for each stage's device, or once if all stages have the same.
  std::vector<std::vector<CompiledBlock>> blocks;
  for (const Device& each : variation.stage_devices.empty() ? std::span(&device, 1)
                                                            : std::span(variation.stage_devices)) {
    std::vector<CompiledBlock>& compiled = blocks.emplace_back();
    compiled.reserve(program.blocks.size());
    for (const Block& block : program.blocks)
      compiled.emplace_back(block, program.streams, each, runtime.launch_cost);
  }
  std::vector<RankHardware> hardware;
  for (const Folding::RankClass& ranks : folding.rank_classes()) {
    hardware.push_back({blocks[program.stage_of(ranks.first) % length(blocks)],
                        variation.slowness.empty() ? 1 : variation.slowness[ranks.first],
                        folded.group_of_slot[hardware.size()]});
  }

  Outcome outcome = EventLoop({program, folding, folded, runtime}, options, hardware).run();
  outcome.folding = std::move(folding);
  return outcome;
}

}  // namespace stepcast
