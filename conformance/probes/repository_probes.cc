// The model repository. A probe that changes it puts the model back before it judges anything.
#include "backends/codecs/proto_json.h"
#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/probes/probes.h"
#include "oip_extensions.pb.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;
using ControlParameters = std::map<std::string, inference::ModelRepositoryParameter>;

// A server may have its own names for the states, so one that is not Triton's is put to the server.
bool is_ready(ProbeContext& probe, const std::string& name, const std::string& version,
              const std::string& state) {
  if (state.empty() || state == "READY") return true;
  if (state == "UNAVAILABLE" || state == "LOADING" || state == "UNLOADING") return false;
  const auto ask = [&](const Route& route) {
    return probe.send_unchecked(transport::request_for(route, probe.transport()));
  };
  return !why_not_served(ask, {name, version}) || !why_not_served(ask, {name});
}

ProbeContext::Script index(bool only_ready) {
  return [only_ready](ProbeContext& probe) {
    inference::RepositoryIndexRequest request;
    request.set_ready(only_ready);
    const transport::Reply reply =
        probe.send_unchecked(extension_request(Action::kIndex, request, probe.transport()));
    require_extension(probe, reply, kRepositoryExtension);
    const auto message = extension_reply<inference::RepositoryIndexResponse>(Action::kIndex, reply);
    probe.require(probe.rule(), message.ok(), reply,
                  "the index cannot be read: " + printable(message.status().message()));
    bool listed = false;
    for (const auto& entry : message->models()) {
      listed = listed || entry.name() == probe.model().name;
      probe.require(probe.rule(), !entry.name().empty(), reply, "an entry has no name");
      probe.require(probe.rule(),
                    !only_ready || is_ready(probe, entry.name(), entry.version(), entry.state()), reply,
                    fmt::format("only ready models were asked for, but {} is {}", cite(entry.name()),
                                cite(entry.state())));
    }
    probe.require(probe.rule(), listed, reply, "the index lacks model " + cite(probe.model().name));
  };
}

// The two calls' requests have the same fields.
transport::Reply control(ProbeContext& probe, Action action, const ControlParameters& parameters = {}) {
  inference::RepositoryModelLoadRequest request;
  request.set_model_name(probe.model().name);
  request.mutable_parameters()->insert(parameters.begin(), parameters.end());
  return probe.send_unchecked(extension_request(action, request, probe.transport()));
}

void require_done(ProbeContext& probe, const transport::Reply& reply, std::string_view what) {
  probe.require(probe.rule(), reply.succeeded(), reply,
                fmt::format("{}: expected success, got {}", what, describe(reply)));
}

// A model is unloaded only once a load has been seen to work.
void reload_or_skip(ProbeContext& probe) {
  if (!probe.model().permissions.reload)
    probe.skip("models are loaded and unloaded only with --allow-reload");
  const transport::Reply reply = control(probe, Action::kLoad);
  if (reply.refused())
    probe.skip(fmt::format("the server does not load the model ({})",
                           transport::status_text(reply.status, probe.transport())));
  require_done(probe, reply, "a reload");
}

transport::Reply readiness(ProbeContext& probe) {
  return probe.send_unchecked(transport::request_for(probe.route(Action::kModelReady), probe.transport()));
}

void unload_and_load(ProbeContext& probe) {
  reload_or_skip(probe);
  const transport::Reply unloaded = control(probe, Action::kUnload);
  transport::Reply ready;
  const bool gone =
      !unloaded.succeeded() || poll_until(2s, [&] { return !transport::says_yes(ready = readiness(probe)); });
  require_done(probe, control(probe, Action::kLoad), "a load after an unload");
  require_done(probe, unloaded, "an unload");
  probe.require(probe.rule(), gone, ready, "the model is still ready 2 s after its unload");
  ready = readiness(probe);
  probe.require(probe.rule(), transport::says_yes(ready), ready, "the model is not ready after its load");
  if (probe.model().works(probe.wire())) probe.accept({probe.plain()});
}

std::pair<transport::Reply, Result<inference::ModelConfigResponse>> config_of(ProbeContext& probe) {
  transport::Reply reply =
      probe.send_unchecked(named_request(Action::kModelConfig, probe.model().name, "", probe.transport()));
  auto message = reply.succeeded()
                     ? extension_reply<inference::ModelConfigResponse>(Action::kModelConfig, reply)
                     : not_found("none");
  return {std::move(reply), std::move(message)};
}

void config_override(ProbeContext& probe) {
  constexpr const char* kMark = "oipcheck";
  reload_or_skip(probe);
  auto original = config_of(probe).second;
  if (!original.ok()) probe.skip("the model's configuration cannot be read");
  (*original->mutable_config()->mutable_parameters())[kMark].set_string_value(kMark);
  ControlParameters parameters;
  parameters[kConfigOverride].set_string_param(to_json(original->config()));

  const transport::Reply loaded = control(probe, Action::kLoad, parameters);
  const auto [reply, changed] = config_of(probe);
  // A reload alone may keep the sent configuration, since no file has changed.
  if (loaded.succeeded()) control(probe, Action::kUnload);
  require_done(probe, control(probe, Action::kLoad), "a load of the model as it was");
  require_done(probe, loaded, "a load with a config");
  probe.require(probe.rule(), changed.ok() && changed->config().parameters().contains(kMark), reply,
                "the configuration is not the one that the load sent");
}

void file_without_config(ProbeContext& probe) {
  reload_or_skip(probe);
  ControlParameters parameters;
  parameters[std::string(kFileOverridePrefix) + "1/oipcheck"].set_bytes_param("oipcheck");
  const transport::Reply loaded = control(probe, Action::kLoad, parameters);
  if (loaded.succeeded()) control(probe, Action::kUnload);
  require_done(probe, control(probe, Action::kLoad), "a load of the model as it was");
  probe.require(probe.rule(), loaded.refused(), loaded,
                "a load with a file and no config: expected an error, got " + describe(loaded));
}

// False, so that no other model goes.
void unload_dependents(ProbeContext& probe) {
  reload_or_skip(probe);
  ControlParameters parameters;
  parameters[kUnloadDependents].set_bool_param(false);
  const transport::Reply unloaded = control(probe, Action::kUnload, parameters);
  require_done(probe, control(probe, Action::kLoad), "a load after an unload");
  require_done(probe, unloaded, "an unload with unload_dependents");
}

}  // namespace

// KServe has calls of the same names with other fields, so nothing is changed without the server's word.
void add_repository_probes(Probes& probes) {
  probes.insert(
      probes.end(),
      {
          {"repo.index", "all", transport::kEachTransport, index(false), true, kRepositoryExtension},
          {"repo.index", "only-ready", transport::kEachTransport, index(true), true, kRepositoryExtension},
          if_advertised(kRepositoryExtension, {"repo.load-unload", "first-model", transport::kEachTransport,
                                               unload_and_load, false}),
          if_advertised(kRepositoryExtension,
                        {"repo.params", "config", transport::kEachTransport, config_override, false}),
          if_advertised(kRepositoryExtension, {"repo.params", "file-without-config",
                                               transport::kEachTransport, file_without_config, false}),
          if_advertised(kUnloadDependentsExtension, {"repo.params", "unload-dependents",
                                                     transport::kEachTransport, unload_dependents, false}),
      });
}

}  // namespace oipcheck::conformance
