#include "harness/runner/migration.h"

#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/json_tree.h"
#include "backends/codecs/rest_codec.h"
#include "oip_core.pb.h"

namespace oipcheck::harness {
namespace {

NameMap inverse_of(const NameMap& names) {
  NameMap inverse;
  for (const auto& [from, to] : names) inverse.emplace(to, from);
  return inverse;
}

template <typename Outputs>
void migrate_outputs(const Migration& migration, Outputs& outputs) {
  for (auto& output : outputs) output.name = mapped(migration.outputs, output.name);
  std::erase_if(outputs, [&](const auto& output) { return migration.ignored_outputs.contains(output.name); });
}

void migrate_request(const Migration& migration, InferRequest& request) {
  for (Tensor& input : request.inputs) input.name = mapped(migration.inputs, input.name);
  migrate_outputs(migration, request.outputs);
}

// Returns whether a name has changed.
bool rename_tensors(const NameMap& names, JsonTree* list) {
  if (list == nullptr) return false;
  bool has_changed = false;
  for (JsonTree& tensor : list->items) {
    JsonTree* name = tensor.find("name");
    if (name == nullptr || name->kind != JsonValue::Kind::kString || !names.contains(name->text)) continue;
    name->text = mapped(names, name->text);
    has_changed = true;
  }
  return has_changed;
}

// A raw request is often invalid on purpose, so all but its names stays as it is.
void migrate_request(const Migration& migration, RawRest& request) {
  if (std::optional<Route> route = find_route(request.path);
      route && migration.models.contains(route->model)) {
    route->model = mapped(migration.models, route->model);
    request.path =
        path_of(*route) + request.path.substr(std::min(request.path.find('?'), request.path.size()));
  }
  const Result<RestParts> parts =
      split_rest_body(request.body, find_header(request.headers, kJsonLengthHeader));
  if (!parts.ok() || !JsonDocument::parse(parts->json).ok()) return;
  JsonTree body = JsonTree::parse(parts->json);
  const bool has_other_inputs = rename_tensors(migration.inputs, body.find("inputs"));
  if (!rename_tensors(migration.outputs, body.find("outputs")) && !has_other_inputs) return;
  const std::string json = body.dump();
  request.body = json + std::string(parts->binary);
  for (auto& [name, value] : request.headers) {
    if (to_lower(name) == to_lower(kJsonLengthHeader)) value = std::to_string(json.size());
  }
}

void migrate_request(const Migration& migration, RawGrpc& request) {
  if (find_grpc_action(request.method) != Action::kInfer) return;
  Result<inference::ModelInferRequest> parsed = parse_grpc<inference::ModelInferRequest>(request.body);
  if (!parsed.ok()) return;
  inference::ModelInferRequest& message = *parsed;
  const std::string before = message.SerializeAsString();
  message.set_model_name(mapped(migration.models, message.model_name()));
  for (auto& input : *message.mutable_inputs()) input.set_name(mapped(migration.inputs, input.name()));
  for (auto& output : *message.mutable_outputs()) output.set_name(mapped(migration.outputs, output.name()));
  if (std::string after = message.SerializeAsString(); after != before) request.body = std::move(after);
}

void rename_keys(const NameMap& names, JsonTree& object) {
  for (JsonTree& member : object.items) member.key = mapped(names, member.key);
}

void migrate_request(const Migration& migration, GenerateRequest& request) {
  if (migration.inputs.empty() || !JsonDocument::parse(request.body).ok()) return;
  JsonTree body = JsonTree::parse(request.body);
  if (!rename_tensors(migration.inputs, body.find("inputs"))) {
    rename_keys(migration.inputs, body);
    if (JsonTree* parameters = body.find("parameters")) rename_keys(migration.inputs, *parameters);
  }
  request.body = body.dump();
}

void migrate_exchange(const Migration& migration, fixtures::Exchange& exchange) {
  exchange.request = migrated(migration, std::move(exchange.request));
  if (!exchange.shared_memory) return;
  for (std::string& input : exchange.shared_memory->inputs) input = mapped(migration.inputs, input);
  for (auto& [output, size] : exchange.shared_memory->outputs) output = mapped(migration.outputs, output);
  std::erase_if(exchange.shared_memory->outputs,
                [&](const auto& output) { return migration.ignored_outputs.contains(output.first); });
}

}  // namespace

std::string mapped(const NameMap& names, const std::string& name) {
  const auto found = names.find(name);
  return found == names.end() ? name : found->second;
}

Migration Migration::reversed() const {
  return {inverse_of(models), inverse_of(inputs), inverse_of(outputs)};
}

Request migrated(const Migration& migration, Request request) {
  const auto migrate = [&](auto& any) {
    any.model = mapped(migration.models, any.model);
    migrate_request(migration, any);
  };
  std::visit(migrate, request);
  return request;
}

fixtures::Case migrated(const Migration& migration, fixtures::Case scenario) {
  if (migration == Migration()) return scenario;
  for (fixtures::Step& step : scenario.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) migrate_exchange(migration, exchange);
  }
  if (!scenario.read_whole) return scenario;
  scenario.read_whole = [migration,
                         read = scenario.read_whole]() -> Result<std::shared_ptr<const fixtures::Case>> {
    OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> whole, read());
    return std::make_shared<const fixtures::Case>(migrated(migration, *whole));
  };
  return scenario;
}

void migrate_replies(const Migration& migration, conformance::StepRecord& record) {
  const auto migrate = [&](transport::Reply& reply) {
    if (reply.response.ok()) migrate_outputs(migration, reply.response->outputs);
  };
  std::ranges::for_each(record.replies, migrate);
  if (!record.stream) return;
  for (std::vector<transport::Reply>& replies : record.stream->by_request)
    std::ranges::for_each(replies, migrate);
}

}  // namespace oipcheck::harness
