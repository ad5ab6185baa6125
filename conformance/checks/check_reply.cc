#include "conformance/checks/check_reply.h"

#include <cmath>
#include <set>

#include "backends/tensor/floats.h"
#include "conformance/checks/inspection.h"

namespace oipcheck::conformance {
namespace {

void inspect_envelope(Inspection& inspection, const InferResponse& response) {
  const Route& route = inspection.route();
  inspection.require("infer.model-name", response.model == route.model,
                     "asked model {}, but the reply names {}", cite(route.model), cite(response.model));
  if (!route.version.empty() && !response.version.empty()) {
    inspection.require("version.explicit", response.version == route.version,
                       "asked for version {}, but the reply names {}", cite(route.version),
                       cite(response.version));
  }
}

void inspect_choice(Inspection& inspection, const transport::RequestSummary::Inference& asked,
                    const InferResponse& response) {
  if (!asked.id.empty()) {
    inspection.require("infer.id-echo", response.id == asked.id, "id: expected {} ({}), got {} ({})",
                       cite(asked.id), count_of(asked.id.size(), "byte"), cite(response.id),
                       count_of(response.id.size(), "byte"));
  }
  std::set<std::string_view> seen;
  for (const Tensor& output : response.outputs) {
    if (!seen.insert(output.name).second)
      inspection.require("infer.outputs-only", false, "output {} came more than once", cite(output.name));
    if (asked.outputs.empty()) continue;
    inspection.require("infer.outputs-only", std::ranges::count(asked.outputs, output.name) > 0,
                       "output {} was not requested", cite(output.name));
  }
  if (!asked.whole) return;
  for (const std::string& name : asked.outputs)
    inspection.require("infer.outputs-requested", seen.contains(name), "requested output {} is missing",
                       cite(name));
}

void inspect_against(Inspection& inspection, const ModelMetadata& metadata, const InferResponse& response) {
  const auto& asked = inspection.reply.asked.inference;
  for (const TensorMetadata& declared : metadata.outputs) {
    const Tensor* output = find_named(response.outputs, declared.name);
    if (asked && asked->whole && asked->outputs.empty()) {
      inspection.require("infer.outputs-default", output != nullptr,
                         "output {} is in the metadata but not in the reply", cite(declared.name));
    }
    if (output == nullptr || (asked && std::ranges::count(asked->classified_outputs, declared.name) > 0))
      continue;
    inspection.require("infer.matches-metadata",
                       output->datatype == declared.datatype && matches(declared.shape, output->shape),
                       "output {} is {} {}, but the metadata says {} {}", cite(output->name),
                       name_of(output->datatype), format_shape(output->shape), name_of(declared.datatype),
                       format_shape(declared.shape));
  }
}

bool has_non_finite(const Tensor& output) {
  for (ElementCursor cursor(output); is_float(output.datatype) && !cursor.done();) {
    if (!std::isfinite(load_float(output.datatype, cursor.next()))) return true;
  }
  return false;
}

void inspect_json_numbers(Inspection& inspection, const InferResponse& response) {
  const transport::Reply& reply = inspection.reply;
  if (std::ranges::none_of(response.outputs, is_float, &Tensor::datatype)) return;
  inspection.judgement.applied("tensor.json-finite");
  if (std::ranges::none_of(response.outputs, has_non_finite)) return;
  const auto document =
      JsonDocument::parse(split_rest_body(reply.body, find_header(reply.headers, kJsonLengthHeader))->json);
  if (!document.ok()) return;
  for (const JsonValue& value : document->root().descendants()) {
    const bool is_a_bare_word =
        value.is(JsonValue::Kind::kNumber) && (value.text() == "NaN" || value.text().ends_with("Infinity"));
    if (!inspection.require("tensor.json-finite", !is_a_bare_word,
                            "the reply has a bare {}, which is not JSON", value.text()))
      return;
  }
}

}  // namespace

Judgement check_reply(const transport::Reply& reply, const ModelMetadata* metadata) {
  if (reply.asked.route && reply.asked.route->action != Action::kInfer &&
      is_inference(reply.asked.route->action)) {
    Inspection inspection{reply};
    // An event is checked as a part of the whole reply.
    if (!reply.streamed) inspect_generated(inspection);
    return std::move(inspection.judgement);
  }
  // What turns a request away is often a gateway, which owes the protocol nothing.
  if (!reply.answered() || !reply.asked.route || reply.turned_away() || reply.joined) return {};
  Inspection inspection{reply};
  if (reply.succeeded() && is_health(inspection.route().action)) {
    if (const auto error = transport::lone_error_in(reply))
      inspection.require("error.status", false, "HTTP 200 came with an error: {}", cite(*error));
  }
  if (reply.asked.transport == Transport::kRest) inspect_rest(inspection);
  if (reply.asked.transport == Transport::kGrpc) inspect_grpc(inspection);
  if (!reply.succeeded() || inspection.route().action != Action::kInfer ||
      inspection.judgement.broke("error.status"))
    return std::move(inspection.judgement);

  if (reply.response.ok()) {
    inspect_envelope(inspection, *reply.response);
    if (reply.asked.inference) inspect_choice(inspection, *reply.asked.inference, *reply.response);
    if (metadata != nullptr) inspect_against(inspection, *metadata, *reply.response);
    // A fixture may pin those very tokens, so only the probes, which know the metadata, look for them.
    if (metadata != nullptr && reply.on_rest()) inspect_json_numbers(inspection, *reply.response);
  } else if (inspection.judgement.findings.empty()) {
    inspection.require("infer.envelope", reply.response.status(), "the reply cannot be read");
  }
  return std::move(inspection.judgement);
}

}  // namespace oipcheck::conformance
