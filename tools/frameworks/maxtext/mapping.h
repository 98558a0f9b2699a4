#pragma once

#include "tools/frameworks/common/translation.h"

namespace stepcast::maxtext {

struct NamedModel {
  std::string_view name;
  /// NAME=VALUE for the fields of configs/models/NAME.yml that a prediction depends on.
  std::string fields;
};

const std::vector<NamedModel>& named_models();

/// Marks a model's name for which neither a file nor `named_models` has the fields.
inline constexpr const char* unknown_model_field = "the model's file";

/// The count of devices that a log gives.
inline constexpr const char* jax_devices_field = "Num_devices";

void map_model(Translation& t);
/// The mesh and the batch. Call it after the model is mapped.
void map_mesh(Translation& t);
Imported to_config(Translation t);

/// MaxText's `quantization`, with our recipes.
inline constexpr std::string_view recipe_names =
    "fp8_full=tensorwise te_fp8_delayedscaling=delayed te_mxfp8=mxfp8 te_nvfp4=nvfp4 int8=int8 "
    "te_fp8_currentscaling=tensorwise fp8=delayed nanoo_fp8=delayed fp8_gpu=delayed "
    "fp8_nanoo=delayed";

/// Our name of a saved tensor, with MaxText's. Each of ours stands for several of those.
inline constexpr std::string_view tensor_names =
    "input=decoder_layer_input q=query_proj k=key_proj v=value_proj context=context out=out_proj "
    "mlp_in=mlpwi_0,mlpwi_1,mlpwi,moe_mlpwi_0,moe_mlpwi_1 mlp_out=mlpwo,moe_mlpwo";

}  // namespace stepcast::maxtext
