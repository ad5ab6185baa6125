// The model repository. A probe that changes it puts the model back before it judges anything.
#include "backends/codecs/proto_json.h"
#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/probes/probes.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

using namespace std::chrono_literals;
using ControlParameters = std::map<std::string, inference::ModelRepositoryParameter>;

// A server may have its own names for the states, so one that is not Triton's is put to the server.
bool is_ready(Trial& trial, const std::string& name, const std::string& version, const std::string& state) {
  if (state.empty() || state == "READY") return true;
  if (state == "UNAVAILABLE" || state == "LOADING" || state == "UNLOADING") return false;
  const auto ask = [&](const Route& route) {
    return trial.send_unchecked(request_for(route, trial.transport()));
  };
  return !why_not_served(ask, {name, version}) || !why_not_served(ask, {name});
}

Trial::Script index(bool only_ready) {
  return [only_ready](Trial& trial) {
    inference::RepositoryIndexRequest request;
    request.set_ready(only_ready);
    const Reply reply = trial.send_unchecked(extension_request(Action::kIndex, request, trial.transport()));
    require_extension(trial, reply, kRepositoryExtension);
    const auto message = extension_reply<inference::RepositoryIndexResponse>(Action::kIndex, reply);
    trial.require(trial.rule(), message.ok(), reply,
                  "the index cannot be read: " + printable(message.status().message()));
    bool listed = false;
    for (const auto& entry : message->models()) {
      listed = listed || entry.name() == trial.subject().name;
      trial.require(trial.rule(), !entry.name().empty(), reply, "an entry has no name");
      trial.require(trial.rule(),
                    !only_ready || is_ready(trial, entry.name(), entry.version(), entry.state()), reply,
                    fmt::format("only ready models were asked for, but {} is {}", cite(entry.name()),
                                cite(entry.state())));
    }
    trial.require(trial.rule(), listed, reply, "the index lacks model " + cite(trial.subject().name));
  };
}

// The two calls' requests have the same fields.
Reply control(Trial& trial, Action action, const ControlParameters& parameters = {}) {
  inference::RepositoryModelLoadRequest request;
  request.set_model_name(trial.subject().name);
  request.mutable_parameters()->insert(parameters.begin(), parameters.end());
  return trial.send_unchecked(extension_request(action, request, trial.transport()));
}

void require_done(Trial& trial, const Reply& reply, std::string_view what) {
  trial.require(trial.rule(), reply.succeeded(), reply,
                fmt::format("{}: expected success, got {}", what, describe(reply)));
}

// A model is unloaded only once a load has been seen to work.
void reload_or_skip(Trial& trial) {
  if (!trial.subject().may.reload) trial.skip("models are loaded and unloaded only with --allow-reload");
  const Reply reply = control(trial, Action::kLoad);
  if (reply.refused())
    trial.skip(
        fmt::format("the server does not load the model ({})", status_text(reply.status, trial.transport())));
  require_done(trial, reply, "a reload");
}

Reply readiness(Trial& trial) {
  return trial.send_unchecked(request_for(trial.route(Action::kModelReady), trial.transport()));
}

void unload_and_load(Trial& trial) {
  reload_or_skip(trial);
  const Reply unloaded = control(trial, Action::kUnload);
  Reply ready;
  const bool gone = !unloaded.succeeded() || soon(2s, [&] { return !says_yes(ready = readiness(trial)); });
  require_done(trial, control(trial, Action::kLoad), "a load after an unload");
  require_done(trial, unloaded, "an unload");
  trial.require(trial.rule(), gone, ready, "the model is still ready 2 s after its unload");
  ready = readiness(trial);
  trial.require(trial.rule(), says_yes(ready), ready, "the model is not ready after its load");
  if (trial.subject().works(trial.wire())) trial.accept({trial.plain()});
}

std::pair<Reply, Result<inference::ModelConfigResponse>> config_of(Trial& trial) {
  Reply reply =
      trial.send_unchecked(named_request(Action::kModelConfig, trial.subject().name, "", trial.transport()));
  auto message = reply.succeeded()
                     ? extension_reply<inference::ModelConfigResponse>(Action::kModelConfig, reply)
                     : not_found("none");
  return {std::move(reply), std::move(message)};
}

void config_override(Trial& trial) {
  constexpr const char* kMark = "oipcheck";
  reload_or_skip(trial);
  auto original = config_of(trial).second;
  if (!original.ok()) trial.skip("the model's configuration cannot be read");
  (*original->mutable_config()->mutable_parameters())[kMark].set_string_value(kMark);
  ControlParameters parameters;
  parameters[kConfigOverride].set_string_param(to_json(original->config()));

  const Reply loaded = control(trial, Action::kLoad, parameters);
  const auto [reply, changed] = config_of(trial);
  // A reload alone may keep the sent configuration, since no file has changed.
  if (loaded.succeeded()) control(trial, Action::kUnload);
  require_done(trial, control(trial, Action::kLoad), "a load of the model as it was");
  require_done(trial, loaded, "a load with a config");
  trial.require(trial.rule(), changed.ok() && changed->config().parameters().contains(kMark), reply,
                "the configuration is not the one that the load sent");
}

void file_without_config(Trial& trial) {
  reload_or_skip(trial);
  ControlParameters parameters;
  parameters[std::string(kFileOverridePrefix) + "1/oipcheck"].set_bytes_param("oipcheck");
  const Reply loaded = control(trial, Action::kLoad, parameters);
  if (loaded.succeeded()) control(trial, Action::kUnload);
  require_done(trial, control(trial, Action::kLoad), "a load of the model as it was");
  trial.require(trial.rule(), loaded.refused(), loaded,
                "a load with a file and no config: expected an error, got " + describe(loaded));
}

// False, so that no other model goes.
void unload_dependents(Trial& trial) {
  reload_or_skip(trial);
  ControlParameters parameters;
  parameters[kUnloadDependents].set_bool_param(false);
  const Reply unloaded = control(trial, Action::kUnload, parameters);
  require_done(trial, control(trial, Action::kLoad), "a load after an unload");
  require_done(trial, unloaded, "an unload with unload_dependents");
}

}  // namespace

// KServe has calls of the same names with other fields, so nothing is changed without the server's word.
void add_repository_probes(Probes& probes) {
  probes.insert(
      probes.end(),
      {
          {"repo.index", "all", kEachTransport, index(false), true, kRepositoryExtension},
          {"repo.index", "only-ready", kEachTransport, index(true), true, kRepositoryExtension},
          if_advertised(kRepositoryExtension,
                        {"repo.load-unload", "first-model", kEachTransport, unload_and_load, false}),
          if_advertised(kRepositoryExtension,
                        {"repo.params", "config", kEachTransport, config_override, false}),
          if_advertised(kRepositoryExtension,
                        {"repo.params", "file-without-config", kEachTransport, file_without_config, false}),
          if_advertised(kUnloadDependentsExtension,
                        {"repo.params", "unload-dependents", kEachTransport, unload_dependents, false}),
      });
}

}  // namespace oipcheck
