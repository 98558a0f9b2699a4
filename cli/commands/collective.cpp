#include "cli/command.h"
#include "core/quantity.h"
#include "results/fields.h"
#include "results/summary.h"
#include "scenario/config/schema.h"

namespace stepcast::cli {
namespace {

int collective(const Request& request) {
  const Format format = request.format();
  const Settings settings = request.settings();
  LoneCollective call{.kind = request.choice<CollectiveKind>("kind")};

  // The flag's name is the unit of a bare number.
  std::string bytes = request.value("bytes");
  if (std::isdigit(static_cast<unsigned char>(bytes.back())) != 0) bytes += " B";
  check_value({"--bytes", {ValueType::Kind::bytes, "1 B", "1024 TiB"}}, bytes);
  call.bytes = parse_bytes(bytes);
  if (request.has("ranks")) {
    check_value({"--ranks", find_key("cluster.devices")->type}, request.value("ranks"));
    call.ranks = static_cast<int>(parse_count(request.value("ranks")));
  }
  if (request.has("algorithm") && request.value("algorithm") != "auto") {
    call.algorithm = request.choice<Algorithm>("algorithm");
  }

  const CollectiveTiming timing = time_collective(settings, call);
  request.warn(timing.warnings);
  if (format == Format::text) {
    write_collective_summary(request.out, call, timing);
  } else {
    request.print(collective_record(call, timing));
  }
  return 0;
}

}  // namespace

Command collective_command() {
  return {"collective",
          "CONFIG",
          "Time one collective on the first ranks of the config's cluster.",
          "stepcast collective llama3-70b --kind all_reduce --ranks 16 --bytes 1GiB",
          {{"kind", "KIND",
            "all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, send (first rank to "
            "last) or send_recv (each to the next)"},
           {"bytes", "SIZE", "the size as nccl-tests counts it, such as 1GiB"},
           {"ranks", "N", "how many ranks take part; by default cluster.devices"},
           {"algorithm", "NAME",
            "ring, tree, halving-doubling, direct, hierarchical or nvls; by default the fastest"},
           set_flag,
           format_flag},
          collective};
}

}  // namespace stepcast::cli
