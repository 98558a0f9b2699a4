#pragma once

#include "results/report.h"
#include "tools/diagnose/diagnosis.h"

namespace stepcast {

/// Its fields, tables, text, figure and page.
Report diagnosis_report(const Diagnosis& found, const std::vector<std::string>& warnings);

}  // namespace stepcast
