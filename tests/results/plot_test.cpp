#include "results/plots/plot.h"

#include <fmt/format.h>

#include <cstdlib>

#include "results/display.h"
#include "results/plots/image.h"
#include "support/json_results.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// The SVG that `plot` makes.
std::string plot(const std::string& arguments, const std::vector<std::string>& more = {}) {
  const Exit exit = stepcast("plot --output plot.svg " + arguments, more);
  if (exit.status != 0) throw std::runtime_error(exit.err);
  return read("plot.svg");
}

void sweep_into(const std::string& folder, const std::string& lists) {
  write("job.yaml", small_job + "sweep: " + lists);
  ASSERT_EQ(stepcast("sweep job.yaml --out " + folder).status, 0);
}

/// While this lives, no program can be found.
class EmptyPath {
 public:
  EmptyPath() { setenv("PATH", std::filesystem::current_path().c_str(), 1); }
  EmptyPath(const EmptyPath&) = delete;
  EmptyPath& operator=(const EmptyPath&) = delete;
  ~EmptyPath() { setenv("PATH", before_.c_str(), 1); }

 private:
  std::string before_ = std::getenv("PATH");
};

TEST(Plot, ChoosesThePictureThatSuitsTheResults) {
  const Scratch scratch;
  sweep_into("one", "{parallel.tp: [1, 2, 3]}");
  EXPECT_THAT(plot("one/results.csv"), HasSubstr("dp 4 tp 2 pp 1"));
  EXPECT_THAT(plot("one --kind pareto"), HasSubstr("Peak memory of a device (GiB)"));
  sweep_into("two", "{parallel.tp: [1, 3], cluster.device.memory: [1 GiB, 80 GiB]}");
  EXPECT_THAT(plot("two"), testing::AllOf(HasSubstr("Step time (s) by parallel.tp and cluster."),
                                          HasSubstr("no fit"), HasSubstr("invalid")));
  EXPECT_THAT(plot("two --value mfu"), HasSubstr("MFU (%)"));
  sweep_into("sizes", "{cluster.devices: [4, 8, 16]}");
  EXPECT_THAT(plot("sizes"), HasSubstr("linear scaling"));
  sweep_into("failures",
             "{training.tokens: [1T], training.checkpoint_interval: [1 min, 1 h], "
             "cluster.device.mtbf: [50 h, 50000 h]}");
  EXPECT_THAT(plot("failures"), HasSubstr("Days by"));
  // A checkpoint every minute takes as long as the work, and the rare failures lose little.
  EXPECT_THAT(stepcast("sweep job.yaml").out,
              HasSubstr("fits is checkpoint_interval 1 h, device.mtbf 50000 h"));
  ASSERT_EQ(stepcast("run job.yaml --set parallel.pp=2 --out run").status, 0);
  EXPECT_THAT(plot("run/results.csv"), HasSubstr("backward"));
  EXPECT_THAT(plot("run --kind memory"), HasSubstr("activations"));
  EXPECT_THAT(plot("run --kind stages"), HasSubstr("Stage 1, activations"));
  write("options.csv",
        "rank,name,status,devices,step_time_s,days,cost,meets_goal,budget\n"
        "1,a,ok,8,1,10,500,true,600\n2,b,ok,16,1,5,700,false,600\n");
  EXPECT_THAT(plot("options.csv"), HasSubstr("Time to train (days)"));
  // 10% over, and 30% under.
  write("check/validation.csv",
        "id,suite,measured_step_time_s,step_time_s\n1,a,10,11\n2,b,1,0.7\n3,b,,4");
  EXPECT_THAT(plot("check"), HasSubstr("2 runs, with a mean absolute error of 20.0%"));
}

TEST(Plot, MarksLieWhereTheAxesSay) {
  Figure figure("", "", {.left = 100, .right = 900, .top = 100, .bottom = 500});
  figure.axis("x", "", {0, 8});
  figure.axis("y", "", {1, 10'000, true});
  figure.draw({{2, 4, 10, 1000}}, {Style::Mark::box, colour::blue}, "", {"a < b"});
  // 100 pixels are one unit across, and one decade up.
  EXPECT_THAT(svg_of(figure), HasSubstr(R"(d="M300.00 200.0H500.00V400.0H300.00Z" fill="#0072b2">)"
                                        "<title>a &#60; b</title>"));
}

TEST(Plot, AZoomedPipelineHasOnlyThePassesOfThatTime) {
  const SimulatedRun run = simulate_for_plots(load_settings("llama3-70b"));
  const auto passes_in = [&](const Zoom& zoom) {
    return svg_of(draw_run(run, PlotKind::pipeline, zoom));
  };
  const auto has_first = HasSubstr("Stage 0, forward of micro-batch 0:");
  const auto has_last = HasSubstr("Stage 0, backward of micro-batch 31:");
  EXPECT_THAT(passes_in({}), testing::AllOf(has_first, has_last));
  EXPECT_THAT(passes_in({0, 0.2}), testing::AllOf(has_first, Not(has_last)));
  EXPECT_THAT(passes_in({0.8, 1}), testing::AllOf(Not(has_first), has_last));
}

TEST(Plot, RecordingOnlyPassesGivesTheSamePipeline) {
  for (const std::string keys :
       {"schedule: 1f1b", "schedule: zb-v", "schedule: interleaved", "schedule: gpipe, zero: 3"}) {
    const Settings job = load_settings("job", {"parallel={pp: 2, tp: 2, " + keys + "}"}, small_job);
    EXPECT_EQ(svg_of(simulate_and_draw(read_scenario(job), {})),
              svg_of(draw_run(simulate_for_plots(job), {})))
        << keys;
  }
}

TEST(Plot, WritesEachFormat) {
  const Scratch scratch;
  for (const auto& [file, opening] :
       {std::pair{"a.svg", "<?xml"}, {"b c/it's.PNG", "\x89PNG"}, {"c.pdf", "%PDF"}}) {
    ASSERT_EQ(stepcast("plot llama3-70b --output", {file}).status, 0);
    EXPECT_THAT(read(file), StartsWith(opening));
  }
}

TEST(Plot, AThousandRowsStayReadable) {
  const Scratch scratch;
  std::string csv =
      "a.x,a.y,a.z,status,step_time_s,compute_s,exposed_comm_s,bubble_s,peak_memory_gib\n";
  for (int row = 0; row < 1000; ++row) {
    csv += fmt::format("{},{},{},ok,{},1,{},0,{}\n", row % 100, row / 100, row % 7, 2 + row,
                       1 + row, 2000 - row);
  }
  write("many.csv", csv);
  EXPECT_THAT(plot("many.csv"), HasSubstr("Pareto front"));
  for (const std::string kind : {"pareto", "breakdown", "heatmap", "scaling --value step_time_s"}) {
    const std::string svg = plot("many.csv --kind " + kind);
    int texts = 0;
    for (std::size_t at = svg.find("<text"); at != std::string::npos;
         at = svg.find("<text", at + 1))
      ++texts;
    EXPECT_THAT(texts, testing::AllOf(testing::Gt(10), testing::Lt(80))) << kind;
  }
}

TEST(Plot, TheFrontIsWhatNoOtherRowBeats) {
  for_all([] {
    std::string csv = "step_time_s,peak_memory_gib\n";
    std::set<std::pair<int, int>> points;
    for (int rows = draw(1, 20); rows > 0; --rows) {
      const auto [time, memory] = *points.insert({draw(1, 6), draw(1, 6)}).first;
      csv += fmt::format("{},{}\n", time, memory);
    }
    std::vector<std::pair<int, int>> unbeaten;
    std::ranges::copy_if(points, std::back_inserter(unbeaten), [&](const auto& point) {
      return std::ranges::none_of(points, [&](const auto& other) {
        return other != point && other.first <= point.first && other.second <= point.second;
      });
    });
    const ResultTable table(csv);
    std::vector<std::pair<int, int>> front;
    for (const ResultRow& row : pareto_front(table.rows()))
      front.emplace_back(row.count("step_time_s"), row.count("peak_memory_gib"));
    RC_ASSERT(front == unbeaten);
  });
}

TEST(Plot, NamesStayText) {
  const Scratch scratch;
  const std::vector<std::string> names{"`touch ran`1", "\"; system 'touch ran'; \"2", "100%s %d",
                                       "it's \"#1\\\" `touch ran`", "a_b^c{d} @e\\n\\"};
  std::string csv =
      "model.name,cluster.name,status,step_time_s,compute_s,exposed_comm_s,bubble_s,"
      "peak_memory_gib\n";
  for (int row = 0; row < length(names); ++row)
    csv += fmt::format("{0},{0},ok,{1},{1},0,0,{2}\n", csv_text(names[row]), row + 1, 9 - row);
  write("names.csv", csv);
  for (const std::string kind : {"breakdown", "pareto", "heatmap"}) {
    const std::string svg = plot("names.csv --kind " + kind, {"--title", "<b>&\n\xff</b>"});
    for (const std::string& name : names) EXPECT_THAT(svg, HasSubstr(markup_text(name))) << kind;
    EXPECT_THAT(svg, HasSubstr("&#60;b&#62;&#38; &#60;/b&#62;"));
    EXPECT_EQ(stepcast("plot names.csv --output plot.png --kind " + kind).status, 0);
  }
  write("legend.csv", "suite,measured_step_time_s,step_time_s\n<b>`touch ran`&,1,1\n");
  EXPECT_THAT(plot("legend.csv"),
              testing::AllOf(HasSubstr("&#60;b&#62;`touch ran`&#38;"), Not(HasSubstr("<b>"))));
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST(Plot, ReadsResultsThatASpreadsheetSaved) {
  const Scratch scratch;
  write("clean.csv",
        "parallel.tp,status,step_time_s,peak_memory_gib,fits\n"
        "1,out_of_memory,1.5,90.5,false\n2,ok,2.25,50,true\n");
  write("saved.csv",
        "\xef\xbb\xbfMy sweep;;\r\nparallel.tp;Status;Step time s;peak_memory_gib;fits\r\n"
        "1;out_of_memory;1,5;90,5;FALSE\r\n;;;;\r\n2,0;OK;2,25;50;TRUE\r\nTotal;;3,75;140,5;");
  EXPECT_EQ(plot("saved.csv"), plot("clean.csv"));
}

TEST(Plot, DrawsNoRowOfTotals) {
  const Scratch scratch;
  const std::string clusters =
      "name,status,meets_goal,devices,step_time_s,days,cost\n"
      "a,ok,true,8,1.5,10,5760\nb,ok,true,16,1,7,13440\n";
  write("clean.csv", clusters);
  write("summed.csv", clusters + "Total,,,24,2.5,17,19200\n");
  EXPECT_EQ(plot("summed.csv"), plot("clean.csv"));
  write("links.csv", "tier,utilisation\nnic,0.25\nScale_Up,0.5\nTotal,0.75\n");
  EXPECT_THAT(stepcast("plot links.csv --output a.svg").err,
              HasSubstr("links.csv:4: tier is 'Total', which is unknown"));
}

TEST(Plot, RefusesWhatItCannotDraw) {
  const Scratch scratch;
  sweep_into("one", "{parallel.tp: [1, 2]}");
  write("bad.csv", "status,step_time_s\nok,1\nok,fast\n");
  // Either would stretch a logarithmic axis beyond what a double holds.
  const std::string speeds = "status,devices,step_time_s,tokens_per_s\nok,8,1,2e-9\nok,16,1,";
  write("tiny.csv", speeds + "1e-320\n");
  write("huge.csv", speeds + "1e308\n");
  write("none.csv", "status,step_time_s\ninvalid,\n");
  write("alone/results.csv", read("one/results.csv"));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"bad.csv", "bad.csv:3: step_time_s is 'fast'"},
      {"tiny.csv --kind scaling", "tiny.csv:3: tokens_per_s is '1e-320', but it must be above 0"},
      {"huge.csv --kind scaling", "huge.csv:3: tokens_per_s is '1e308', which is beyond the limit"},
      {"none.csv", "nothing to draw"},
      {"one --kind heatmap", "too few keys vary"},
      {"one --kind cost", "the column days is missing"},
      {"one --x nothing", "the column nothing is missing"},
      {"one --kind pareto --x tp", "has fixed axes"},
      {"job.yaml --kind pareto", "needs a CSV"},
      {"alone --kind pipeline", "config.yaml is not there"}};
  for (const auto& [arguments, message] : cases)
    EXPECT_THAT(refusal_of("plot --output a.svg " + arguments), HasSubstr(message));
  write("alone/config.yaml", small_job + "parallel.tp: 8");
  EXPECT_THAT(refusal_of("plot alone --kind memory --output a.svg"), HasSubstr("which no row"));
  EXPECT_FALSE(std::filesystem::exists("a.svg"));
}

TEST(Plot, OnlyPngAndPdfNeedGnuplot) {
  const Scratch scratch;
  const EmptyPath no_programs;
  write("job.yaml", small_job + "sweep: {parallel.tp: [1, 2]}");
  const Exit sweep = stepcast("sweep job.yaml --out results --plot a.png");
  EXPECT_EQ(sweep.status, 1);
  EXPECT_THAT(sweep.err, HasSubstr("apt install gnuplot-nox"));
  EXPECT_EQ(std::ranges::count(read("results/results.csv"), '\n'), 3);
  EXPECT_EQ(stepcast("report results").err, "");
  EXPECT_THAT(plot("results"), HasSubstr("compute"));
  EXPECT_THAT(read("results/report.html"), HasSubstr("dp 4 tp 2 pp 1"));
}

TEST(Report, HasTheRecommendationFirstAndKeepsNamesAsText) {
  const Scratch scratch;
  write("job.yaml", small_job +
                        "training.tokens: 1B\nmodel.name: <i>m</i>\ncompare:\n"
                        "- {name: <i>a</i>, devices: [1, 2], price_per_device_hour: 2}");
  ASSERT_EQ(stepcast("compare job.yaml --out results").status, 0);
  const Exit exit = stepcast("report results");
  EXPECT_EQ(exit.out + exit.err, "results/report.html\n");
  const std::string page = read("results/report.html");
  std::size_t at = 0;
  for (const char* part : {"The fastest option is 2 x &#60;i&#62;a", "<table class=\"sortable\">",
                           "alt=\"Days against cost\"", "Assumptions", "50000 h"}) {
    at = page.find(part, at);
    ASSERT_NE(at, std::string::npos) << part;
  }
  EXPECT_THAT(page, Not(HasSubstr("<i>")));
  EXPECT_THAT(page, Not(HasSubstr("http")));

  EXPECT_EQ(stepcast("report results").status, 0);
  write("results/report.html", "my own page");
  EXPECT_THAT(refusal_of("report results"), HasSubstr("would be lost"));
  EXPECT_THAT(refusal_of("report elsewhere"), HasSubstr("holds no results.csv"));
}

TEST(Display, KeepsThreeDigits) {
  EXPECT_EQ(rounded(1'234'567), "1,230,000");
  EXPECT_EQ(rounded(99.96), "100");
  EXPECT_EQ(rounded(0.5), "0.500");
  EXPECT_EQ(rounded_period(9000), "2.50 h");
}

}  // namespace
}  // namespace stepcast::test
