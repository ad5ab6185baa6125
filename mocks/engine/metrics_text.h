// These are the statistics of the models as Triton's metrics, under Triton's names.
#pragma once

#include <span>

#include "mocks/engine/statistics.h"

namespace oipcheck::mocks {

// Returns Prometheus's text format.
std::string metrics_text(std::span<const VersionStatistics> models);

}  // namespace oipcheck::mocks
