#include "conformance/probes/form_survey.h"

#include "conformance/probes/compare_echo.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/carriage.h"

namespace oipcheck {
namespace {

// As it is, then with each thing that a server may wrongly demand, so that one such fault spoils no other
// probe.
std::vector<InferRequest> fallbacks_for(InferRequest request, const Subject& subject) {
  std::vector<RequestedOutput> outputs = std::exchange(request.outputs, {});
  if (outputs.empty()) {
    for (const TensorMetadata& output : subject.metadata.outputs) outputs.push_back({output.name});
  }
  if (outputs.empty() && subject.takes_any_tensors()) outputs.push_back({request.inputs.front().name});
  request.model = subject.name;
  request.id.clear();
  if (!subject.version.empty()) request.version = subject.version;
  std::vector<InferRequest> fallbacks{request};
  if (request.version.empty() && (!subject.metadata.versions.empty() || !subject.version_needed.empty())) {
    request.version = likely_version(subject);
    fallbacks.push_back(request);
    if (subject.version_needed.empty()) request.version.clear();
  }
  request.id = "oipcheck";
  fallbacks.push_back(request);
  request.outputs = std::move(outputs);
  if (!request.outputs.empty()) fallbacks.push_back(request);
  return fallbacks;
}

class FormSurvey {
 public:
  FormSurvey(Endpoint& endpoint, Subject& subject, bool binary_advertised)
      : endpoint_(endpoint), subject_(subject), binary_advertised_(binary_advertised) {}

  void find_plain_request(std::span<const InferRequest> candidates) {
    for (const InferRequest& candidate : candidates) {
      for (const InferRequest& request : fallbacks_for(candidate, subject_)) {
        Forms forms = try_forms(request);
        if (!subject_.plain || count_working(forms) > count_working(subject_.forms)) {
          subject_.plain = request;
          subject_.forms = std::move(forms);
        }
        if (std::ranges::none_of(subject_.forms, [](const auto& form) {
              return form.second.excuse.empty() && form.second.reply.refused();
            }))
          return;
      }
      if (subject_.works_somewhere()) return;
    }
  }

 private:
  using Forms = std::map<Wire, FormState>;

  static std::ptrdiff_t count_working(const Forms& forms) {
    return std::ranges::count_if(forms, [](const auto& form) { return form.second.works(); });
  }

  Forms try_forms(const InferRequest& request) {
    Forms forms;
    for (const Wire wire : kEveryForm) {
      if (endpoint_.offers(wire)) forms[wire] = try_form(request, wire);
    }
    if (forms.contains(Wire::kRestJson)) excuse_json_outputs(forms);
    return forms;
  }

  FormState try_form(const InferRequest& request, Wire wire) {
    const Carriage carriage = carriage_of(request.inputs, wire);
    if (carriage.level == Carriage::Level::kImpossible) return {.excuse = cannot_carry(wire, carriage)};
    // A form that has cost one timeout costs no second.
    if (silent_.contains(wire)) return silent_.at(wire);
    FormState form{endpoint_.send(request, {.wire = wire, .patience = Patience::kLong})};
    if (form.reply.busy()) return form;
    if (form.reply.refused() && carriage.level == Carriage::Level::kOptional)
      form.excuse = may_refuse(wire, carriage.what, form.reply);
    if (traits_of(wire).is_extension && !form.works() && !binary_advertised_)
      form.excuse = "the server has no binary tensors";
    if (!form.reply.answered()) silent_[wire] = form;
    if (subject_.echo && form.works() && form.reply.response.ok())
      form.echo_intact = !compare_echo(request, *form.reply.response, subject_.metadata, {});
    return form;
  }

  // What another form or the metadata shows of the outputs may be more than JSON can hold.
  void excuse_json_outputs(Forms& forms) const {
    FormState& json = forms.at(Wire::kRestJson);
    if (!json.excuse.empty() || !json.reply.answered() || json.reply.busy() ||
        (json.works() && json.reply.response.ok()))
      return;
    std::vector<Tensor> outputs;
    outputs.reserve(subject_.metadata.outputs.size());
    for (const TensorMetadata& output : subject_.metadata.outputs)
      outputs.push_back(ordinary_tensor(output.name, output.datatype, {1}));
    for (const auto& [wire, form] : forms) {
      if (form.works() && form.reply.response.ok()) outputs = form.reply.response->outputs;
    }
    if (const Carriage carriage = carriage_of(outputs, Wire::kRestJson);
        carriage.level != Carriage::Level::kExact)
      json = {json.works() ? Reply{Outcome::kUnreachable} : std::move(json.reply),
              fmt::format("rest-json need not carry the model's outputs: {}", carriage.what)};
  }

  Endpoint& endpoint_;
  Subject& subject_;
  bool binary_advertised_;
  Forms silent_;
};

}  // namespace

std::string likely_version(const Subject& subject) {
  return subject.metadata.versions.empty() ? "1" : subject.metadata.versions.back();
}

void survey_forms(Endpoint& endpoint, Subject& subject, bool binary_advertised) {
  if (subject.is_decoupled()) {
    subject.why_no_plain = {"the model is decoupled, and answers only on a gRPC stream",
                            Skip::Cause::kDecoupled};
  } else if (const auto candidates = candidate_requests(subject); candidates.ok()) {
    FormSurvey(endpoint, subject, binary_advertised).find_plain_request(*candidates);
  } else {
    subject.why_no_plain = {candidates.status().message(), Skip::Cause::kNeedsSample};
  }
  if (const auto json = subject.forms.find(Wire::kRestJson);
      json != subject.forms.end() && json->second.reply.refused() && !json->second.reply.turned_away())
    subject.only_nested_json_works =
        endpoint.send(*subject.plain, {Wire::kRestJson, JsonLayout::kNested}).succeeded();
}

}  // namespace oipcheck
