#pragma once

// To be deleted once its last users have moved to the operators' traits.

namespace stepcast::OpKind {
struct Test {
  bool (*holds)(const Operator*);
  friend bool operator==(const Operator* kind, Test test) { return test.holds(kind); }
};
extern const Test einsum, add, cast, rope, rename, repeat, dispatch, dispatch_gates, slice,
    collective, embedding, custom;
}  // namespace stepcast::OpKind

namespace stepcast {
inline bool routes_tokens(const Operator* kind) { return kind->routes_tokens; }
inline bool is_elementwise(const Operator* kind) { return kind->pattern == Pattern::elementwise; }
}  // namespace stepcast
