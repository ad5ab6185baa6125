#include "mocks/service/inner_requests.h"

#include "backends/models/request_model.h"

namespace oipcheck::mocks {
namespace {

// The journal shows no status for the form "direct".
constexpr int kNoStatus = 0;

InferCallback noting_in(const std::shared_ptr<OutcomeSlot>& outcome, const Job& caller, bool final) {
  return [outcome, final, inner = caller.inner,
          next = final ? caller.done : caller.more](Result<InferResponse> response) {
    if (response.ok()) {
      const bool has_outputs = !response->outputs.empty() || (inner && !inner->outputs.empty());
      outcome->note_response(has_outputs, response->made_up, {});
    }
    if (final || !response.ok()) outcome->end(kNoStatus, response.status().message());
    next(std::move(response));
  };
}

}  // namespace

void record_inner_request(Journal& journal, backends::Device& device, const backends::ModelSpec& model,
                          const backends::ModelCall& call, Job& caller) {
  Result<InferRequest> fetched = backends::fetch_request(model, {.inputs = call.inputs}, device);
  InferRequest request{call.model, call.version, call.id, call.parameters};
  if (fetched.ok()) request.inputs = std::move(fetched->inputs);
  for (const std::string& name : call.outputs) request.outputs.push_back({name});
  Arrival arrival;
  if (call.caller) arrival.headers = call.caller->headers();
  const auto outcome = std::make_shared<OutcomeSlot>(call.cancellation);
  journal.record(std::move(arrival), request, outcome, fetched.status().message());
  caller.done = noting_in(outcome, caller, true);
  caller.more = noting_in(outcome, caller, false);
}

}  // namespace oipcheck::mocks
