#pragma once

// What `validate` and `calibrate` print.

#include "results/record.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/validation/timings.h"

namespace stepcast {

Record validation_record(const Validation& validation);
std::vector<Table> validation_tables(const Validation& validation);
/// One for each run that could not be simulated.
std::vector<std::string> refusal_warnings(const Validation& validation);
/// A row for each run, predicted beside measured.
void write_comparisons_csv(std::ostream& out, const Validation& validation);
void write_validation_summary(std::ostream& out, const Validation& validation);

/// A row for each kind of timing.
Table timing_table(const TimingValidation& validation);
/// A row for each timing, predicted beside measured.
void write_timings_csv(std::ostream& out, const TimingValidation& validation);
void write_timing_summary(std::ostream& out, const TimingValidation& validation);

std::vector<Table> calibration_tables(const Calibration& calibration);
void write_calibration_summary(std::ostream& out, const Calibration& calibration);

}  // namespace stepcast
