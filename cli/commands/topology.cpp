#include "cli/command.h"
#include "core/seal.h"
#include "results/network/fabric.h"
#include "scenario/scenario.h"

namespace stepcast::cli {
namespace {

int show_topology(const Request& request) {
  const Format format = request.format();
  Settings settings = request.settings();
  const Mesh mesh = settings.has("model.layers")
                        ? read_scenario(settings).job.layout.mesh()
                        : Mesh({{"ranks", settings.count("cluster.devices")}});
  std::vector<Fault> faults;
  std::vector<std::string> warnings;
  const Fabric fabric = read_fabric(settings, mesh, faults, warnings, true);
  request.warn(warnings);
  if (request.has("output")) {
    OutputFiles files;
    add_sealed(files, dot_path(request.value("output")), SealedKind::dot,
               [&](std::ostream& out) { write_fabric_dot(out, fabric, mesh.ranks()); });
    files.commit();
  }
  if (format == Format::text) {
    write_fabric_summary(request.out, fabric, mesh.ranks());
  } else {
    request.print(fabric_record(fabric, mesh.ranks()));
  }
  return 0;
}

}  // namespace

Command topology_command() {
  return {"topology",
          "CONFIG",
          "Count the switches and cables of a config's cluster, and write it as DOT.",
          "stepcast topology llama3-70b --set cluster.scale_out.topology=rail --output fabric.dot",
          {set_flag, format_flag, {"output", "FILE", "write every link to this .dot file"}},
          show_topology};
}

}  // namespace stepcast::cli
