#pragma once

// Keys that are planned. One that no declaration provides yet is refused as "not built
// yet", with no suggestion of another. Building one needs no edit here.

#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

const std::vector<std::string>& unbuilt_keys();
/// Whether the key is one of those, or lies below one.
bool is_unbuilt_key(std::string_view key);

}  // namespace stepcast
