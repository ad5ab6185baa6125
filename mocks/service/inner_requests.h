#pragma once

// An inner request is one that an ensemble or a model sends to another model. It crosses no transport.

#include "backends/models/model_server.h"
#include "mocks/engine/job.h"
#include "mocks/service/journal.h"

namespace oipcheck::mocks {

// Records the request on the form "direct", and makes the caller's callbacks note its outcome.
void record_inner_request(Journal& journal, backends::Device& device, const backends::ModelSpec& model,
                          const backends::ModelCall& call, Job& caller);

}  // namespace oipcheck::mocks
