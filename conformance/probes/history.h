// What the probes of history share. Each shows that an answer does not depend on the requests that came
// before.
#pragma once

#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {

using HistoryScript = void (*)(ProbeContext&, RequestMaker&);

// Adds two probes. To a model that keeps state each request is a whole sequence, so there the same script
// shows whether a sequence starts afresh. That probe comes second.
void add_history_script(Probes& probes, const char* name, const std::vector<Wire>& wires,
                        HistoryScript script);

// Sends both, and gives the answer to the second.
Experiment after(ProbeContext& probe, const InferRequest& earlier, const InferRequest& observed);

// `what` names the other earlier request, as in "a larger request".
void expect_no_trace(ProbeContext& probe, const InferRequest& observed, const InferRequest& usual_earlier,
                     const InferRequest& other_earlier, std::string_view what);

}  // namespace oipcheck::conformance
