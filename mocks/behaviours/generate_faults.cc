// Faults of `generate` and `generate_stream`.
#include "backends/tensor/text.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using GeneratedHook = decltype(Behaviour::generated);

GeneratedHook respelling(const std::string& part, const std::string& with) {
  return [=](Action /*action*/, transport::RawAnswer& piece) {
    piece.body = replace_all(piece.body, part, with);
  };
}

void repeat_the_last_element(Action action, transport::RawAnswer& answer) {
  if (action != Action::kGenerate || answer.status != 200 || !JsonDocument::parse(answer.body).ok()) return;
  JsonTree reply = JsonTree::parse(answer.body);
  for (JsonTree& member : reply.items) {
    if (!member.items.empty()) member.items.push_back(member.items.back());
  }
  answer.body = reply.dump();
}

}  // namespace

Behaviours generate_faults() {
  return {
      {.name = "generate.envelope",
       .description = "The model's name is under the key `model`.",
       .generated = respelling(R"("model_name":)", R"("model":)")},
      {.name = "generate.id",
       .description = "The id is under the key `request_id`.",
       .generated = respelling(R"("id":)", R"("request_id":)")},
      {.name = "generate.content-type",
       .description = "Both routes answer as text/plain.",
       .generated = [](Action /*action*/,
                       transport::RawAnswer& piece) { piece.headers = {{"Content-Type", "text/plain"}}; }},
      {.name = "generate.framing",
       .description = "The responses are lines of JSON, and no events.",
       .generated = respelling("data: {", "{")},
      {.name = "generate.framing:no-blank-line",
       .description = "No blank line follows an event.",
       .generated = respelling("\n\n", "\n")},
      {.name = "generate.valid-json",
       .description = "A character of several bytes is split over two events, as raw bytes.",
       .response_fault = ResponseFault{ResponseFault::Kind::kSplitCharacter}},
      {.name = "generate.error-status",
       .description = "An error comes with 200.",
       .generated = [](Action /*action*/, transport::RawAnswer& piece) { piece.status = 200; }},
      {.name = "generate.clean-end",
       .description = "The connection closes after the last event, with no final chunk.",
       .generated =
           [](Action action, transport::RawAnswer& piece) {
             if (sends_events(action) && !piece.has_more && piece.body.empty())
               piece.delivery.transport_fault = Delivery::TransportFault::kCutOff;
           }},
      {.name = "generate.not-held-back",
       .description = "All events come together at the end, as they do behind a proxy that buffers.",
       .response_fault = ResponseFault{ResponseFault::Kind::kHoldBack}},
      {.name = "generate.agrees-with-infer",
       .description = "An array in a reply of `generate` has its last element twice.",
       .generated = repeat_the_last_element},
      {.name = "generate.agrees-with-stream",
       .description = "Each event comes twice.",
       .generated =
           [](Action action, transport::RawAnswer& piece) {
             if (sends_events(action) && piece.status == 200) piece.body += piece.body;
           }},
  };
}

}  // namespace oipcheck::mocks
