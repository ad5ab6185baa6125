#pragma once

// This check keeps a configuration that a client sends from showing it the files of a model's folder.

#include "backends/models/model_config.h"

namespace oipcheck::mocks {

// A sent configuration may use a file only as the folder's own configuration does: as labels, as an initial
// state, as warm-up data or as the model. Both have been through complete_runtime(). No file is opened, so
// the faults do not tell which files exist.
std::vector<backends::ConfigFault> check_files_of_sent_config(const inference::ModelConfig& sent,
                                                              const inference::ModelConfig& own);

}  // namespace oipcheck::mocks
