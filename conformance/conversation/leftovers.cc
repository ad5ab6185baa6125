#include "conformance/conversation/leftovers.h"

#include "backends/codecs/grpc_codec.h"
#include "conformance/conversation/extension_call.h"
#include "fixtures/format/wire_support.h"
#include "transport/endpoint/collect.h"

namespace oipcheck::conformance {
namespace {

bool has_flag(const InferRequest& request, std::string_view name) {
  const auto found = request.parameters.find(name);
  return found != request.parameters.end() && found->second == Parameter(true);
}

std::optional<Route> route_of(const Request& request) {
  if (const auto* rest = std::get_if<RawRest>(&request)) return find_route(rest->path_with_model());
  const auto* grpc = std::get_if<RawGrpc>(&request);
  const std::optional<Action> action = grpc == nullptr ? std::nullopt : find_grpc_action(grpc->method);
  if (!action || !is_extension(*action)) return std::nullopt;
  const auto named = decode_grpc_model_reference(grpc->body);
  return Route{*action, named.ok() ? named->name : ""};
}

}  // namespace

void Leftovers::note(const Request& request, const transport::Reply& reply) {
  if (reply.turned_away() || reply.outcome == transport::Outcome::kUnreachable) return;
  note_region(request, reply);
  if (!transport::may_be_in_a_sequence(request)) return;
  if (std::optional<InferRequest> inference = transport::inference_in(request))
    note_sequence(*std::move(inference), reply);
}

void Leftovers::note_sequence(InferRequest request, const transport::Reply& reply) {
  const auto id = request.parameters.find(kSequenceId);
  if (id == request.parameters.end() || id->second == Parameter(std::int64_t{0}) ||
      id->second == Parameter(std::string()))
    return;
  const std::pair key(request.model, id->second);
  if (has_flag(request, kSequenceEnd)) {
    if (reply.succeeded()) sequences_.erase(key);
    return;
  }
  // A start that fails inside the model, or gets no answer, may have taken a slot all the same.
  const bool may_have_run = !reply.refused() || reply.streamed || reply.code == Code::kInternal;
  const bool is_open = sequences_.contains(key);
  if ((is_open && reply.succeeded()) || (!is_open && may_have_run && has_flag(request, kSequenceStart)))
    sequences_[key] = {std::move(request), reply.streamed};
}

void Leftovers::note_region(const Request& request, const transport::Reply& reply) {
  const std::optional<Route> route = route_of(request);
  if (!route || !reply.succeeded()) return;
  // An unregistration with no name would take other clients' regions too.
  if (route->action == Action::kSystemRegister && !route->model.empty())
    regions_.push_back({Action::kSystemUnregister, route->model});
  if (route->action == Action::kCudaRegister && !route->model.empty())
    regions_.push_back({Action::kCudaUnregister, route->model});
  std::erase_if(regions_, [&](const Route& undo) {
    return undo.action == route->action && (route->model.empty() || undo.model == route->model);
  });
}

void Leftovers::give_back(transport::Endpoint& endpoint, Wire wire) {
  const transport::SendOptions cleaning{
      .wire = wire, .timeout = std::chrono::seconds(5), .survives_interruption = true};
  const auto regions = std::exchange(regions_, {});
  for (auto& [key, sequence] : std::exchange(sequences_, {})) {
    InferRequest& end = sequence.request;
    end.parameters[std::string(kSequenceStart)] = false;
    end.parameters[std::string(kSequenceEnd)] = true;
    // A raw step may have had tensors that this form cannot encode.
    if (fixtures::wire_support_for(end.inputs, wire).level == fixtures::WireSupport::Level::kImpossible)
      continue;
    const transport::Reply reply = sequence.streamed
                                       ? transport::collect_stream(endpoint, {&end, 1}, cleaning).end
                                       : endpoint.send(end, cleaning);
    if (!reply.answered()) return;
  }
  for (const Route& undo : regions) {
    if (!endpoint.send(named_request(undo.action, undo.model, "", transport_of(wire)), cleaning).answered())
      return;
  }
}

}  // namespace oipcheck::conformance
