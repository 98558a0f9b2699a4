#pragma once

// GCC takes the copy of an empty vector's inline storage for a use of its items.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <absl/container/inlined_vector.h>
#pragma GCC diagnostic pop

namespace stepcast {

/// A vector that allocates only beyond `capacity` items. A search builds millions of lists of a few
/// axes, dimensions or tensors.
template <class Item, std::size_t capacity>
using SmallVector = absl::InlinedVector<Item, capacity>;

}  // namespace stepcast
