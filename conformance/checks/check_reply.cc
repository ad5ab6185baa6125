#include "conformance/checks/check_reply.h"

#include <set>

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

}  // namespace

Judgement check_reply(const transport::Reply& reply, const ModelMetadata* metadata) {
  // What turns a request away is often a gateway, which owes the protocol nothing.
  if (!reply.answered() || !reply.asked.route || reply.turned_away()) return {};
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
  } else if (inspection.judgement.findings.empty()) {
    inspection.require("infer.envelope", reply.response.status(), "the reply cannot be read");
  }
  return std::move(inspection.judgement);
}

}  // namespace oipcheck::conformance
