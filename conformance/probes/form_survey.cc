#include "conformance/probes/form_survey.h"

#include "conformance/probes/compare_echo.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/wire_support.h"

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
    FormState form{endpoint_.send(request, {.wire = wire, .patience = transport::Patience::kLong})};
    if (form.reply.busy()) return form;
    if (form.reply.refused() && support.level == fixtures::WireSupport::Level::kOptional)
      form.excuse = transport::may_refuse(wire, support.what, form.reply);
    if (traits_of(wire).is_extension && !form.works() && !binary_advertised_)
      form.excuse = "the server has no binary tensors";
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

}  // namespace

std::string likely_version(const ModelUnderTest& tested) {
  return tested.metadata.versions.empty() ? "1" : tested.metadata.versions.back();
}

void survey_forms(transport::Endpoint& endpoint, ModelUnderTest& tested, bool binary_advertised) {
  if (tested.is_decoupled()) {
    tested.why_no_plain = {"the model is decoupled, and answers only on a gRPC stream",
                           Skip::Cause::kDecoupled};
  } else if (const auto candidates = candidate_requests(tested); candidates.ok()) {
    FormSurvey(endpoint, tested, binary_advertised).find_plain_request(*candidates);
  } else {
    tested.why_no_plain = {candidates.status().message(), Skip::Cause::kNeedsSample};
  }
  if (const auto json = tested.forms.find(Wire::kRestJson);
      json != tested.forms.end() && json->second.reply.refused() && !json->second.reply.turned_away())
    tested.only_nested_json_works =
        endpoint.send(*tested.plain, {Wire::kRestJson, JsonLayout::kNested}).succeeded();
}

}  // namespace oipcheck::conformance
