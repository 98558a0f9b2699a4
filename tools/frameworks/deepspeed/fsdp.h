#pragma once

// A Trainer may shard with FSDP in place of DeepSpeed. Those settings have Accelerate's names.

#include "tools/frameworks/common/translation.h"

namespace stepcast::deepspeed {

/// The field that is present if the job uses FSDP. It may hold the Trainer's older options.
inline constexpr const char* fsdp_flag = "--fsdp";
inline constexpr const char* fsdp_tp_field = "parallelism_config_tp_size";
inline constexpr const char* fsdp_sp_field = "parallelism_config_cp_size";

/// FSDP's own checkpointing becomes the Trainer's flag, so this comes before `map_trainer`.
void map_fsdp_checkpointing(Translation& t);
/// `devices` is called only if the sharding depends on their number.
void map_fsdp_sharding(Translation& t, const std::function<std::int64_t()>& devices);
void map_fsdp_offload(Translation& t);
std::string fsdp_sp_style(Translation& t);

}  // namespace stepcast::deepspeed
