#pragma once

#include "results/report.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/validation/timings.h"

namespace stepcast {

/// Its tables for CSV, `validation` and `timing_validation`, have each run or timing, predicted
/// beside measured. Either is left out if it would have no rows.
Report validation_report(const Validation& runs, const TimingValidation& timings);
Report calibration_report(const Calibration& calibration);

}  // namespace stepcast
