// The form of the replies of `generate` and `generate_stream`. check_reply() has the rules, and these probes
// send what brings them into play.
#include "conformance/conversation/serving.h"
#include "conformance/probes/generating.h"

namespace oipcheck::conformance {
namespace {

// On a model with several responses, `generate` is an error, which has a probe of its own.
bool suits_generate(const Generating& way) { return way.first.by_request.front().size() == 1; }

void check_the_stream(ProbeContext& probe) {
  const Generating way = find_a_way_to_generate(probe);
  probe.check(way.first.http_reply());
  if (way.stream_fails || std::ranges::any_of(way.first.by_request.front(), &transport::Reply::refused))
    probe.skip("a valid request gets an error on generate_stream");
}

void check_both_routes(ProbeContext& probe) {
  const Generating way = find_a_way_to_generate(probe);
  probe.check(way.first.http_reply());
  if (way.has_a_stream() && suits_generate(way)) generate_and_check(probe, *way.on(Action::kGenerate));
}

// The specification has no id, so a server may refuse one.
void send_an_id(ProbeContext& probe) {
  Generating way = find_a_way_to_generate(probe);
  way.request.id = "generated-7";
  if (way.has_a_stream()) generate_and_check(probe, *way.on(Action::kGenerateStream));
  if (suits_generate(way)) generate_and_check(probe, *way.on(Action::kGenerate));
}

// A language model tends to go on in the script of its prompt, and has few whole tokens for these.
void send_other_scripts(ProbeContext& probe) {
  Generating way = find_a_way_to_generate(probe);
  const Action action = probe.check(way.first.http_reply()).asked.route->action;
  const auto prompt = std::ranges::find(way.request.inputs, DataType::kBytes, &Tensor::datatype);
  if (prompt == way.request.inputs.end()) return;
  for (const char* text : {"東京は日本の首都です。東京は", "🙂🚀🙂🚀🙂🚀", "Привет, καλημέρα, grüße"}) {
    prompt->bytes.clear();
    for (std::size_t left = *element_count(prompt->shape); left > 0; --left)
      static_cast<void>(append_bytes_element(text, prompt->bytes));
    generate_and_check(probe, *way.on(action));
  }
}

void ask_for_one_of_several(ProbeContext& probe) {
  const Generating way = find_a_way_to_generate(probe);
  if (!probe.model().is_decoupled() || !way.has_a_stream())
    probe.does_not_apply("the model is not known to be decoupled");
  // A server may also join the responses.
  if (generate_and_check(probe, *way.on(Action::kGenerate)).http_reply().refused())
    probe.applied(probe.rule());
}

void require_a_refusal(ProbeContext& probe, const GenerateRequest& request, std::string_view what) {
  const transport::Reply reply = generate_and_check(probe, request).http_reply();
  // A stream that is cut has broken another rule.
  if (!reply.answered()) return;
  probe.applied(probe.rule());
  probe.require("generate.error-status", reply.status != 200, reply, fmt::format("{} got HTTP 200", what));
}

void send_malformed_json(ProbeContext& probe) {
  const Generating way = find_a_way_to_generate(probe);
  for (const Action action : {Action::kGenerate, Action::kGenerateStream}) {
    GenerateRequest request = *way.on(action);
    request.body.pop_back();
    require_a_refusal(probe, request, "a body that is not JSON");
  }
}

void ask_an_unknown_model(ProbeContext& probe) {
  const Generating way = find_a_way_to_generate(probe);
  if (!way.has_a_stream()) probe.does_not_apply("the model has no stream");
  GenerateRequest request = *way.on(Action::kGenerateStream);
  request.model = kAbsentModel;
  require_a_refusal(probe, request, "a model that does not exist");
}

Probe sending_mistakes(Probe probe) {
  probe.sends_mistakes = true;
  return probe;
}

}  // namespace

void add_generate_probes(Probes& probes) {
  probes.insert(
      probes.end(),
      {
          generate_probe("generate.envelope", "both-routes", check_both_routes),
          generate_probe("generate.id", "both-routes", send_an_id),
          generate_probe("generate.content-type", "both-routes", check_both_routes),
          generate_probe("generate.framing", "plain", check_the_stream),
          generate_probe("generate.valid-json", "other-scripts", send_other_scripts),
          generate_probe("generate.error-status", "several-responses", ask_for_one_of_several),
          sending_mistakes(generate_probe("generate.error-status", "malformed-json", send_malformed_json)),
          generate_probe("generate.clean-end", "plain", check_the_stream),
          sending_mistakes(generate_probe("generate.clean-end", "unknown-model", ask_an_unknown_model)),
      });
}

}  // namespace oipcheck::conformance
