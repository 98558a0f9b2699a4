#include "core/mesh.h"

#include <algorithm>
#include <stdexcept>

#include "core/lists.h"

namespace stepcast {

Mesh::Mesh(std::vector<NamedSize> axes) : axes_(std::move(axes)) {
  for (const NamedSize& each : axes_) {
    strides_.push_back(ranks_);
    if (__builtin_mul_overflow(ranks_, each.size, &ranks_)) throw_overflow();
  }
}

void Mesh::overlay(NamedSize axis, int stride) {
  axes_.push_back(std::move(axis));
  strides_.push_back(stride);
}

void Mesh::factor(std::string_view name, NamedSize inner, std::string outer) {
  factored_ = axis(name);
  inner_factor_ = axis_count();
  const int part = inner.size;
  overlay(std::move(inner), stride(factored_));
  overlay({std::move(outer), size(factored_) / part}, stride(factored_) * part);
}

Axis Mesh::axis(std::string_view name) const {
  const auto found = std::ranges::find(axes_, name, &NamedSize::name);
  if (found == axes_.end()) throw std::logic_error("the mesh has no axis " + std::string(name));
  return static_cast<Axis>(found - axes_.begin());
}

AxisList Mesh::nontrivial_axes(const std::vector<std::string>& names) const {
  AxisList real;
  for (const std::string& each : names) {
    const auto found =
        static_cast<Axis>(std::ranges::find(axes_, each, &NamedSize::name) - axes_.begin());
    if (found == axis_count()) continue;
    if (found == factored_) {
      real.insert(real.end(), {inner_factor_ + 1, inner_factor_});
    } else {
      real.push_back(found);
    }
  }
  erase_where(real, [&](Axis each) { return size(each) == 1; });
  return real;
}

std::string Mesh::name(const AxisList& axes) const {
  std::string joined;
  for (const Axis each : axes) joined += (joined.empty() ? "" : "+") + name(each);
  return joined;
}

int Mesh::size(const AxisList& axes) const {
  int product = 1;
  for (const Axis each : axes) product *= size(each);
  return product;
}

int Mesh::coordinate(Rank rank, const AxisList& axes) const {
  int index = 0;
  for (const Axis each : axes) index = index * size(each) + coordinate(rank, each);
  return index;
}

std::vector<Rank> Mesh::group(Rank rank, const AxisList& axes) const {
  std::vector<Rank> members{rank};
  for (const Axis each : axes) {
    std::vector<Rank> expanded;
    expanded.reserve(members.size() * size(each));
    for (const Rank member : members) {
      const Rank first = moved(member, each, 0);
      for (int step = 0; step < size(each); ++step) expanded.push_back(first + step * stride(each));
    }
    members = std::move(expanded);
  }
  return members;
}

}  // namespace stepcast
