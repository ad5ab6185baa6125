#include "conformance/probes/form_survey.h"

#include "backends/tensor/extensions.h"
#include "conformance/probes/compare_echo.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/wire_support.h"
#include "transport/endpoint/collect.h"

namespace oipcheck::conformance {
namespace {

// As it is, then with each thing that a server may wrongly demand, so that one such fault spoils no other
// probe.
std::vector<InferRequest> fallbacks_for(InferRequest request, const ModelUnderTest& tested) {
  std::vector<RequestedOutput> outputs = std::exchange(request.outputs, {});
  if (outputs.empty()) {
    for (const TensorMetadata& output : tested.metadata.outputs) outputs.push_back({output.name});
  }
  if (outputs.empty() && tested.takes_any_tensors()) outputs.push_back({request.inputs.front().name});
  request.model = tested.name;
  request.id.clear();
  if (!tested.version.empty()) request.version = tested.version;
  std::vector<InferRequest> fallbacks{request};
  if (request.version.empty() && (!tested.metadata.versions.empty() || !tested.version_needed.empty())) {
    request.version = likely_version(tested);
    fallbacks.push_back(request);
    if (tested.version_needed.empty()) request.version.clear();
  }
  request.id = "oipcheck";
  fallbacks.push_back(request);
  request.outputs = std::move(outputs);
  if (!request.outputs.empty()) fallbacks.push_back(request);
  return fallbacks;
}

class FormSurvey {
 public:
  FormSurvey(transport::Endpoint& endpoint, ModelUnderTest& tested, bool binary_advertised)
      : endpoint_(endpoint), tested_(tested), binary_advertised_(binary_advertised) {}

  void find_plain_request(std::span<const InferRequest> candidates) {
    for (const InferRequest& candidate : candidates) {
      for (const InferRequest& request : fallbacks_for(candidate, tested_)) {
        Forms forms = try_forms(request);
        if (!tested_.plain || count_working(forms) > count_working(tested_.forms)) {
          tested_.plain = request;
          tested_.forms = std::move(forms);
        }
        if (std::ranges::none_of(tested_.forms, [](const auto& form) {
              return form.second.excuse.empty() && form.second.reply.refused();
            }))
          return;
      }
      if (tested_.works_somewhere()) return;
    }
  }

 private:
  using Forms = std::map<Wire, FormState>;

  static std::ptrdiff_t count_working(const Forms& forms) {
    return std::ranges::count_if(forms, [](const auto& form) { return form.second.works(); });
  }

  Forms try_forms(const InferRequest& request) {
    Forms forms;
    for (const Wire wire : transport::kEveryForm) {
      if (endpoint_.offers(wire)) forms[wire] = try_form(request, wire);
    }
    if (forms.contains(Wire::kRestJson)) excuse_json_outputs(forms);
    return forms;
  }

  FormState try_form(const InferRequest& request, Wire wire) {
    const fixtures::WireSupport support = fixtures::wire_support_for(request.inputs, wire);
    if (support.level == fixtures::WireSupport::Level::kImpossible)
      return {.excuse = fixtures::cannot_carry(wire, support)};
    // A form that has cost one timeout costs no second.
    if (silent_.contains(wire)) return silent_.at(wire);
    const auto start = std::chrono::steady_clock::now();
    FormState form{endpoint_.send(request, {.wire = wire, .patience = transport::Patience::kLong})};
    form.time = std::chrono::steady_clock::now() - start;
    const bool is_unadvertised = traits_of(wire).is_extension && !binary_advertised_;
    // TorchServe answers 503 to whatever it cannot read.
    if (form.reply.busy() && !(is_unadvertised && form.reply.busy_for_good)) return form;
    if (form.reply.refused() && support.level == fixtures::WireSupport::Level::kOptional)
      form.excuse = transport::may_refuse(wire, support.what, form.reply);
    if (is_unadvertised && !form.works()) form.excuse = "the server has no binary tensors";
    if (!form.reply.answered()) silent_[wire] = form;
    if (tested_.echo && form.works() && form.reply.response.ok())
      form.echo_intact = !compare_echo(request, *form.reply.response, tested_.metadata, {});
    return form;
  }

  // What another form or the metadata shows of the outputs may be more than JSON can hold.
  void excuse_json_outputs(Forms& forms) const {
    FormState& json = forms.at(Wire::kRestJson);
    if (!json.excuse.empty() || !json.reply.answered() || json.reply.busy() ||
        (json.works() && json.reply.response.ok()))
      return;
    std::vector<Tensor> outputs;
    outputs.reserve(tested_.metadata.outputs.size());
    for (const TensorMetadata& output : tested_.metadata.outputs)
      outputs.push_back(ordinary_tensor(output.name, output.datatype, {1}));
    for (const auto& [wire, form] : forms) {
      if (form.works() && form.reply.response.ok()) outputs = form.reply.response->outputs;
    }
    if (const fixtures::WireSupport support = fixtures::wire_support_for(outputs, Wire::kRestJson);
        support.level != fixtures::WireSupport::Level::kExact)
      json = {json.works() ? transport::Reply{transport::Outcome::kUnreachable} : std::move(json.reply),
              fmt::format("rest-json need not carry the model's outputs: {}", support.what)};
  }

  transport::Endpoint& endpoint_;
  ModelUnderTest& tested_;
  bool binary_advertised_;
  Forms silent_;
};

void find_plain_request(transport::Endpoint& endpoint, ModelUnderTest& tested, bool binary_advertised) {
  if (tested.is_decoupled()) {
    tested.why_no_plain = {"the model is decoupled, and answers only on a gRPC stream",
                           Skip::Cause::kDecoupled};
  } else if (const auto candidates = candidate_requests(tested); candidates.ok()) {
    FormSurvey(endpoint, tested, binary_advertised).find_plain_request(*candidates);
  } else {
    tested.why_no_plain = {candidates.status().message(), Skip::Cause::kNeedsSample};
  }
}

// No configuration shows the state of an ensemble's step, and a server need not show a configuration at all.
ConfigFacts& assume_state(ModelUnderTest& tested) {
  if (!tested.config) tested.config.emplace();
  tested.config->stateful = true;
  return *tested.config;
}

void follow_the_sample(ModelUnderTest& tested) {
  if (!tested.sample || tested.keeps_state()) return;
  const auto id = tested.sample->parameters.find(kSequenceId);
  if (id == tested.sample->parameters.end() || id->second == Parameter(std::int64_t{0}) ||
      id->second == Parameter(std::string()))
    return;
  ConfigFacts& facts = assume_state(tested);
  facts.ids_are_text = std::holds_alternative<std::string>(id->second);
  facts.may_ignore_sequences = true;
}

bool refuses_everything(const ModelUnderTest& tested) {
  return tested.plain && !tested.works_somewhere() && std::ranges::any_of(tested.forms, [](const auto& form) {
           return form.second.reply.refused() && !form.second.reply.turned_away();
         });
}

bool sends_several_responses(transport::Endpoint& endpoint, const ModelUnderTest& tested) {
  if (!endpoint.offers(Wire::kGrpcRaw)) return false;
  const std::vector<InferRequest> candidates = *candidate_requests(tested);
  return std::ranges::any_of(candidates, [&](const InferRequest& candidate) {
    const InferRequest request = fallbacks_for(candidate, tested).front();
    const transport::StreamReply stream =
        transport::collect_stream(endpoint, {&request, 1}, {Wire::kGrpcRaw});
    return std::ranges::count_if(stream.by_request.front(), &transport::Reply::succeeded) > 1;
  });
}

// A model that refuses every plain request may want a sequence, or a stream.
void try_other_kinds_of_model(transport::Endpoint& endpoint, ModelUnderTest& tested, bool binary_advertised) {
  if (!refuses_everything(tested) || !tested.advertises(kSequenceExtension)) return;
  ModelUnderTest blank = tested;
  blank.plain.reset();
  blank.forms.clear();
  if (!tested.keeps_state()) {
    ModelUnderTest stateful = blank;
    assume_state(stateful);
    find_plain_request(endpoint, stateful, binary_advertised);
    if (stateful.works_somewhere()) {
      tested = std::move(stateful);
      return;
    }
  }
  if (tested.config || !sends_several_responses(endpoint, tested)) return;
  tested = std::move(blank);
  tested.config = {.decoupled = true};
  find_plain_request(endpoint, tested, binary_advertised);
}

// An output that the plain request does not get is asked for by name.
void find_served_outputs(transport::Endpoint& endpoint, ModelUnderTest& tested) {
  constexpr int kMaxAsked = 16;
  tested.served_metadata = tested.metadata;
  const auto form = std::ranges::find_if(
      tested.forms, [](const auto& any) { return any.second.works() && any.second.reply.response.ok(); });
  if (form == tested.forms.end() || !tested.plain->outputs.empty()) return;
  int asked = 0;
  std::erase_if(tested.served_metadata.outputs, [&](const TensorMetadata& output) {
    if (find_named(form->second.reply.response->outputs, output.name) != nullptr) return false;
    if (++asked > kMaxAsked) return true;
    InferRequest request = *tested.plain;
    request.outputs = {{output.name}};
    const transport::Reply reply = endpoint.send(request, {form->first});
    return !reply.response.ok() || find_named(reply.response->outputs, output.name) == nullptr;
  });
}

}  // namespace

std::string likely_version(const ModelUnderTest& tested) {
  return tested.metadata.versions.empty() ? "1" : tested.metadata.versions.back();
}

void survey_forms(transport::Endpoint& endpoint, ModelUnderTest& tested, bool binary_advertised) {
  follow_the_sample(tested);
  find_plain_request(endpoint, tested, binary_advertised);
  try_other_kinds_of_model(endpoint, tested, binary_advertised);
  find_served_outputs(endpoint, tested);
  if (const auto json = tested.forms.find(Wire::kRestJson);
      json != tested.forms.end() && json->second.reply.refused() && !json->second.reply.turned_away())
    tested.only_nested_json_works =
        endpoint.send(*tested.plain, {Wire::kRestJson, JsonLayout::kNested}).succeeded();
}

}  // namespace oipcheck::conformance
