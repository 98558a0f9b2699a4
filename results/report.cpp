#include "results/report.h"

#include "results/plots/image.h"

namespace stepcast {

void write_report(const Report& report, Format format,
                  const std::function<void(const std::string&)>& write) {
  if (report.status == Report::Status::mpi_worker) return;
  if (format == Format::json) return write(to_json(report.fields, report.tables));
  if (format == Format::text) {
    for (const Report::Text& part : report.text)
      write(part.index() == 0 ? std::get<0>(part) : std::get<1>(part)());
    return;
  }
  for (const Table& table : report.tables) {
    if (table.output == Table::Output::csv || table.output == Table::Output::json_and_csv)
      return write(table.csv ? *table.csv : to_csv(table.rows));
  }
  write(to_csv({report.fields}));
}

std::vector<std::string> write_plots(const Report& report) {
  std::vector<std::string> warnings;
  for (const Report::Plot& plot : report.plots) {
    if (plot.file) write_plot(plot.figure(), *plot.file, warnings);
  }
  return warnings;
}

}  // namespace stepcast
