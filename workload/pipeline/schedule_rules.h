#pragma once

#include "workload/pipeline/schedule.h"
