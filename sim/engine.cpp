#include "sim/engine.h"

#include <utility>

#include "core/activity.h"
#include "sim/engine/event_loop.h"

namespace stepcast {

Outcome run_program(const Program& program, const Device& device, const Runtime& runtime,
                    CollectiveLibrary& library, const EngineOptions& options,
                    const Unevenness& uneven) {
  const Activity activity("planning and routing the collectives");
  const std::vector<Demand> demands = find_demands(program);
  Folding folding = options.fold ? Folding::find(program, demands, library, uneven.slowness)
                                 : Folding::none(program, library.topology());
  const FoldedGroups folded = fold_groups(program, demands, folding, library);

  // By stage, or once for all.
  std::vector<std::vector<CompiledBlock>> blocks;
  for (const Device& each :
       uneven.stage_devices.empty() ? std::span(&device, 1) : std::span(uneven.stage_devices)) {
    std::vector<CompiledBlock>& compiled = blocks.emplace_back();
    compiled.reserve(program.blocks.size());
    for (const Block& block : program.blocks)
      compiled.emplace_back(block, program.streams, each, runtime.launch_cost);
  }
  std::vector<Stretches::Hardware> hardware;
  for (const Folding::RankClass& ranks : folding.rank_classes()) {
    hardware.push_back({blocks[program.stage_of(ranks.first) % length(blocks)],
                        uneven.slowness.empty() ? 1 : uneven.slowness[ranks.first],
                        folded.group_of_slot[hardware.size()]});
  }

  Outcome outcome = EventLoop({program, folding, folded}, runtime, options, hardware).run();
  outcome.folding = std::move(folding);
  return outcome;
}

}  // namespace stepcast
