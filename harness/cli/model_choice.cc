#include "harness/cli/model_choice.h"

#include "backends/tensor/text.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/conversation/serving.h"
#include "harness/cli/shared_steps.h"
#include "oip_extensions.pb.h"

namespace oipcheck::harness {
namespace {

Result<std::vector<conformance::ModelChoice>> choices_for(const std::vector<std::string>& names,
                                                          const ConformOptions& options,
                                                          std::span<const fixtures::Case> sample) {
  const std::vector<InferRequest> requests = valid_requests(sample);
  std::vector<conformance::ModelChoice> models;
  bool uses_the_sample = false;
  for (const std::string& name : names) {
    if (find_named(models, name) != nullptr) continue;
    models.push_back(
        {name, options.echo, std::nullopt, terms_of(options).permissions, options.model_version});
    auto request = std::ranges::find(requests, name, &InferRequest::model);
    if (request == requests.end() && names.size() == 1) request = requests.begin();
    if (request == requests.end()) continue;
    models.back().sample = *request;
    models.back().sample->model = name;
    uses_the_sample = true;
  }
  if (!options.sample || uses_the_sample) return models;
  if (!requests.empty() && requests.front().model.empty()) {
    return invalid_argument(
        "{} is a request's body, which names no model; pass one --model, or a fixture with a request for "
        "each",
        *options.sample);
  }
  return invalid_argument("{} has no 'infer' step with inputs that is to succeed on these models",
                          *options.sample);
}

// Not every server heeds the request for only the ready models, and some have their own names for states.
bool is_listed_as_ready(const inference::RepositoryIndexResponse::ModelIndex& entry,
                        transport::Endpoint& server, Wire wire) {
  const std::string& state = entry.state();
  if (entry.name().empty() || state == "UNAVAILABLE" || state == "LOADING" || state == "UNLOADING")
    return false;
  if (state == "READY") return true;
  const auto ask = [&](const Route& route) { return transport::ask(server, route, {.wire = wire}); };
  return !conformance::why_not_served(ask, {entry.name()});
}

Result<std::set<std::string>> ready_models_on(transport::Endpoint& server, Wire wire) {
  inference::RepositoryIndexRequest request;
  request.set_ready(true);
  const transport::Reply reply =
      server.send(conformance::extension_request(Action::kIndex, request, transport_of(wire)),
                  {.wire = wire, .patience = transport::Patience::kLong});
  if (!reply.answered() || reply.busy())
    return unavailable("the server does not give its repository index: {}", describe(reply));
  if (reply.denies_access()) {
    return unavailable("the server denies access to its repository index ({}); see --header, or use --model",
                       describe(reply));
  }
  if (!reply.succeeded())
    return invalid_argument("the server has no repository index ({}); use --model", describe(reply));
  const auto index = conformance::extension_reply<inference::RepositoryIndexResponse>(Action::kIndex, reply);
  if (!index.ok()) {
    return invalid_argument("the server's repository index cannot be read ({}); use --model",
                            index.status().message());
  }
  std::set<std::string> names;
  for (const auto& entry : index->models()) {
    if (is_listed_as_ready(entry, server, wire)) names.insert(entry.name());
  }
  return names;
}

// The last of these decodes and encodes again only the inputs that name a content type.
bool is_an_echo(const backends::ModelSpec& model) {
  return model.backend == "echo" || model.backend == "identity" || model.backend == "content_types";
}

}  // namespace

Result<std::vector<conformance::ModelChoice>> choose_models(const ConformOptions& options,
                                                            std::span<const fixtures::Case> sample) {
  if (options.models.empty()) {
    const bool needs_a_name =
        options.server.names_a_server() || options.echo || options.sample || !options.model_version.empty();
    if (needs_a_name && !options.all_models)
      return invalid_argument("name a model with --model, or pass --all-models");
    return std::vector<conformance::ModelChoice>();
  }
  for (const std::string& name : options.models) {
    if (name.empty() || !is_utf8(name)) return invalid_argument("--model {} is not a name", cite(name));
  }
  return choices_for(options.models, options, sample);
}

Result<std::vector<conformance::ModelChoice>> choose_all_models(
    const ConformOptions& options, std::span<const fixtures::Case> sample, transport::Endpoint& server,
    std::span<const backends::ModelSpec> built_in) {
  if (options.server.names_a_server() || !options.served.empty()) {
    OIP_ASSIGN(const std::set<std::string> ready, ready_models(server));
    if (ready.empty())
      return invalid_argument("the server's repository index has no ready model; use --model");
    return choices_for({ready.begin(), ready.end()}, options, sample);
  }
  std::vector<std::string> names;
  names.reserve(built_in.size());
  for (const backends::ModelSpec& model : built_in) names.push_back(model.name);
  OIP_ASSIGN(std::vector<conformance::ModelChoice> models, choices_for(names, options, sample));
  for (conformance::ModelChoice& model : models) model.echo = is_an_echo(*find_named(built_in, model.name));
  return models;
}

Result<std::set<std::string>> ready_models(transport::Endpoint& server) {
  Status first_error;
  for (const Wire wire : transport::kEachTransport) {
    if (!server.offers(wire) && !server.offers(traits_of(wire).sibling)) continue;
    Result<std::set<std::string>> names = ready_models_on(server, wire);
    if (names.ok()) return names;
    if (first_error.ok()) first_error = names.status();
  }
  return first_error;
}

std::vector<std::string> model_flags(const ConformOptions& options) {
  std::vector<std::string> words;
  for (const std::string& path : options.served) words.insert(words.end(), {"--models", path});
  for (const std::string& model : options.models) words.insert(words.end(), {"--model", model});
  if (options.all_models) words.emplace_back("--all-models");
  if (!options.model_version.empty()) words.insert(words.end(), {"--model-version", options.model_version});
  if (options.echo) words.emplace_back("--echo");
  if (options.sample) words.insert(words.end(), {"--sample", *options.sample});
  return words;
}

}  // namespace oipcheck::harness
