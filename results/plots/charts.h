#pragma once

// One function for each kind of picture. Each throws an InputError if the table lacks what it
// shows.

#include "results/plots/figure.h"
#include "results/studies/result_table.h"
#include "scenario/simulate.h"

namespace stepcast {

/// Columns of the table. An empty one is chosen by the chart.
struct ChartColumns {
  std::string x;
  std::string y;
  std::string value;
};

Figure breakdown_chart(const ResultTable& table);
Figure pareto_chart(const ResultTable& table);
Figure cost_chart(const ResultTable& table);
/// The `cost_chart` of a comparison. `rows` have days and costs.
Figure options_scatter(const ResultTable& table, const std::vector<ResultRow>& rows);
/// A comparison's options in their order, each with the range of the figure that ranks it.
Figure ranking_chart(const ResultTable& table);
Figure accuracy_chart(const ResultTable& table);
Figure heat_map(const ResultTable& table, ChartColumns columns);
Figure scaling_chart(const ResultTable& table, ChartColumns columns);

/// For these two, the prediction must have timelines. `memory` is the capacity of a device.
Figure pipeline_chart(std::string subtitle, const Prediction& prediction, const Zoom& zoom = {});
Figure memory_chart(std::string subtitle, Bytes memory, const Prediction& prediction);

/// `capacities` is by stage.
Figure stage_memory_chart(std::string subtitle, const std::vector<Bytes>& capacities,
                          const Prediction& prediction);

/// The rows that no other beats in both step time and peak memory, the fastest first.
std::vector<ResultRow> pareto_front(std::vector<ResultRow> rows);

/// "llama3-70b on 512 x dgx-h100", as far as all the rows agree on it.
std::string subject_of(const ResultTable& table);
/// The rows that have a time, those that fit first. Throws an InputError if there are none.
std::vector<ResultRow> simulated_rows(const ResultTable& table);
/// The footnotes for a chart of the rows `drawn`. They say which rows are left out and why, which
/// devices are unmeasured, and which keys were fixed.
std::vector<std::string> footnotes_on(const ResultTable& table, const std::vector<ResultRow>& drawn,
                                      const char* if_it_fits = "there is no room");
/// "Cost (USD)".
std::string cost_label(const ResultRow& row);
/// Appends a sentence to a subtitle.
void add_sentence(std::string& text, const std::string& sentence);

/// `links` is a links.csv.
Figure link_chart(const CsvTable& links);

/// If rows differ in their tokens per step, a shorter step need not mean faster training.
inline bool steps_differ_in_size(const ResultTable& table) {
  return table.varies("global_batch") || table.varies("seq_len");
}

}  // namespace stepcast
