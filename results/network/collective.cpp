#include "results/network/collective.h"

#include <fmt/format.h>

#include <ostream>

#include "core/quantity.h"

namespace stepcast {

Record collective_record(const SingleCollective& collective, const CollectiveTiming& timing) {
  return {{"kind", std::string(name_of(collective.kind))},
          {"ranks", timing.ranks},
          {"domains", timing.domains},
          {"bytes", collective.bytes.count()},
          {"algorithm", std::string(name_of(timing.algorithm))},
          {"protocol", timing.protocol},
          {"time_s", in_seconds(timing.time)},
          {"bus_bytes_per_s", timing.bus_bandwidth.per_second}};
}

void write_collective_summary(std::ostream& out, const SingleCollective& collective,
                              const CollectiveTiming& timing) {
  out << fmt::format("{} of {} on {} in {}\n", name_of(collective.kind), pretty(collective.bytes),
                     counted(timing.ranks, "rank", "ranks"),
                     counted(timing.domains, "scale-up domain", "scale-up domains"))
      << fmt::format("  time           {}\n  algorithm      {}{}\n  bus bandwidth  {:.2f} GB/s\n",
                     pretty(timing.time), name_of(timing.algorithm),
                     timing.protocol == bare_protocol.name ? "" : ", protocol " + timing.protocol,
                     timing.bus_bandwidth.per_second / 1e9);
}

}  // namespace stepcast
