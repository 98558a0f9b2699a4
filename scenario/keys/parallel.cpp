#include "scenario/keys/sections.h"
#include "workload/layout.h"

namespace stepcast {

Keys parallel_keys() {
  using namespace key_type;
  using used_by::partitions;
  using used_by::run_only;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  // clang-format off
  return {
    {"parallel.dp", devices(), "", everyday, "The data-parallel degree. The default is what remains of `cluster.devices`, or else 1."},
    {"parallel.tp", count("1", "65536"), "1", everyday, member<&Layout::tp>, "The tensor-parallel degree."},
    {"parallel.pp", count("1", "4096"), "1", everyday, member<&Layout::pp>, "The number of pipeline stages."},
    {"parallel.sp", count("1", "1024"), "1", everyday, member<&Layout::sp>, "The context-parallel degree: the number of ranks that split each sequence. It may also be spelt `cp`."},
    {"parallel.sp_style", choice<SpStyle>(), "ring", run_only, member<&Layout::sp_style>,
     "How attention works across the `sp` ranks: keys and values travel round a `ring`, `ulysses` swaps sequence for heads with all-to-alls, or `allgather` collects all keys and values."},
    {"parallel.ulysses_degree", count("1", "1024"), "1", Presence::hidden_default, run_only, member<&Layout::ulysses_degree>,
     "Hierarchical context parallelism, with `sp_style: ring`. This many neighbouring `sp` ranks swap sequence for heads, as under `ulysses`, and the ring joins those groups."},
    {"parallel.sequence_parallel", flag(), "", everyday, run_only, member<&Layout::sequence_parallel>,
     "Megatron's sequence parallelism, which splits norms and residuals over the tp ranks. The default is the software profile's."},
    {"parallel.zero", count("0", "3"), "", everyday, member<&Layout::zero>,
     "The ZeRO stage, over the dp x sp ranks: 1 shards the optimizer's state, 2 also the gradients, and 3 also the weights. The default is the software profile's."},
    {"parallel.zero_group", devices(), "", "Hybrid sharding: ZeRO shards within groups of this many of the dp x sp ranks, and replicates across the groups. By default it shards over all."},
    {"parallel.schedule", choice<ScheduleKind>(), "", everyday, partitions,
     "The [pipeline schedule](how-it-works/pipelines.md). The default is `1f1b`, or `interleaved` with `virtual_stages`, or `custom` with `schedule_file`."},
    {"parallel.schedule_file", path(), "", partitions, "A CSV file that gives each stage's order of passes, for the `custom` schedule."},
    {"parallel.stage_split", list(), "", run_only,
     "How the layers are divided among the pipeline's chunks: `even`, `ends-count`, `balanced`, a list with each chunk's number of layers, or a [layout string](how-it-works/pipelines.md#layout-strings) of Megatron's. The default is the first of these that is possible."},
    {"parallel.order", list(), "tp-sp-dp-pp", run_only, "The order in which ranks are numbered, with the fastest-varying axis first, as text or a list. Axes of size 1 may be left out."},
    {"parallel.placement", path(), "", used_by::model_and_replay,
     "Each rank's device: a CSV file with the columns `rank` and `device`, or the devices in the order of the ranks, as in `2 0 1 3`. By default rank n runs on device n."},
    {"parallel.virtual_stages", count("1", "1024"), "", everyday, partitions,
     "The number of model chunks on each pipeline stage. The default is what the schedule has, and for `interleaved` on several stages the fewest above 1 that `stage_split` allows."},
    {"parallel.ep", count("1", "65536"), "1", everyday, member<&Layout::ep>, "The expert-parallel degree. It re-factors a stage's ranks, and so adds no devices."},
    {"parallel.expert_tp", count("1", "65536"), "", "The tensor-parallel degree inside an expert. The default is `tp`."},
    {"parallel.plan", path(), "", "A plan file written by [`shard`](guides/shard.md). It gives the parallel degrees and `micro_batch`, and says how every operator is sharded."},
  };
  // clang-format on
}

}  // namespace stepcast
