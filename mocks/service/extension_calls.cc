#include "mocks/service/extension_calls.h"

#include "backends/codecs/grpc_parse.h"
#include "backends/tensor/extensions.h"
#include "mocks/repository/model_manager.h"
#include "oip_extensions.pb.h"

namespace oipcheck::mocks {
namespace {

using Reply = Result<std::string>;

Reply empty_reply(const Status& status) { return status.ok() ? Reply(std::string()) : status; }

Reply model_config(Service& service, const inference::ModelConfigRequest& request) {
  OIP_ASSIGN(const std::string config,
             service.engine.call(&Engine::model_config, request.name(), request.version()));
  inference::ModelConfigResponse reply;
  OIP_ASSIGN(*reply.mutable_config(), parse_grpc<inference::ModelConfig>(config));
  return reply.SerializeAsString();
}

void write(const Tally& tally, inference::StatisticDuration* duration) {
  duration->set_count(tally.count);
  duration->set_ns(tally.time.count());
}

// The mock does not time its copies apart from the model.
template <typename Message>
void write_compute(const Tally& tally, Message& message) {
  write({tally.count}, message.mutable_compute_input());
  write(tally, message.mutable_compute_infer());
  write({tally.count}, message.mutable_compute_output());
}

Reply statistics(Service& service, const inference::ModelStatisticsRequest& request) {
  OIP_ASSIGN(const auto models, service.engine.call(&Engine::statistics, request.name(), request.version()));
  inference::ModelStatisticsResponse reply;
  for (const VersionStatistics& model : models) {
    inference::ModelStatistics& message = *reply.add_model_stats();
    message.set_name(model.name);
    message.set_version(model.version);
    message.set_last_inference(
        std::chrono::duration_cast<std::chrono::milliseconds>(model.last_request.time_since_epoch()).count());
    message.set_inference_count(model.rows);
    inference::InferStatistics& totals = *message.mutable_inference_stats();
    write(model.successes, totals.mutable_success());
    write(model.failures, totals.mutable_fail());
    write(model.queueing, totals.mutable_queue());
    write_compute(model.computing, totals);
    write({model.cache_hits}, totals.mutable_cache_hit());
    write({model.cache_misses}, totals.mutable_cache_miss());
    for (const auto& [rows, tally] : model.batches_by_rows) {
      message.set_execution_count(message.execution_count() + tally.count);
      inference::InferBatchStatistics& batch = *message.add_batch_stats();
      batch.set_batch_size(rows);
      write_compute(tally, batch);
    }
  }
  return reply.SerializeAsString();
}

Reply repository_index(Service& service, const inference::RepositoryIndexRequest& request) {
  OIP_ASSIGN(const auto loaded, service.engine.call(&Engine::statistics, "", ""));
  std::vector<inference::RepositoryIndexResponse::ModelIndex> entries;
  const auto add = [&](const std::string& name, const std::string& version, const char* state,
                       const std::string& reason) {
    inference::RepositoryIndexResponse::ModelIndex& entry = entries.emplace_back();
    entry.set_name(name);
    if (!version.empty()) entry.set_version(version);
    if (!version.empty() || !reason.empty()) entry.set_state(state);
    if (!reason.empty()) entry.set_reason(reason);
  };
  for (const VersionStatistics& model : loaded) add(model.name, model.version, "READY", "");
  if (service.manager != nullptr && !request.ready()) {
    for (const auto& [name, reason, versions] : service.manager->absences()) {
      if (versions.empty()) add(name, "", "UNAVAILABLE", reason);
      for (const std::string& version : versions) add(name, version, "UNAVAILABLE", reason);
    }
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.name(); });
  inference::RepositoryIndexResponse reply;
  reply.mutable_models()->Add(entries.begin(), entries.end());
  return reply.SerializeAsString();
}

Result<ModelManager*> manager_of(const Service& service) {
  if (service.manager == nullptr) return unavailable("this server's models are fixed");
  return service.manager;
}

Reply load_model(Service& service, const inference::RepositoryModelLoadRequest& request) {
  OIP_ASSIGN(ModelManager* const manager, manager_of(service));
  backends::ModelOverride sent;
  for (const auto& [name, value] : request.parameters()) {
    if (name == kConfigOverride && value.has_string_param()) {
      sent.config_json = value.string_param();
    } else if (name.starts_with(kFileOverridePrefix) && value.has_bytes_param()) {
      sent.files[name.substr(kFileOverridePrefix.size())] = value.bytes_param();
    } else {
      return invalid_argument("unknown parameter {}; load takes the string '{}' and the bytes of '{}PATH'",
                              cite(name), kConfigOverride, kFileOverridePrefix);
    }
  }
  return empty_reply(manager->load(request.model_name(), sent));
}

Reply unload_model(Service& service, const inference::RepositoryModelUnloadRequest& request) {
  OIP_ASSIGN(ModelManager* const manager, manager_of(service));
  const auto flag = request.parameters().find(kUnloadDependents);
  const bool given = flag != request.parameters().end();
  if (given && !flag->second.has_bool_param())
    return invalid_argument("parameter '{}' must be a boolean", kUnloadDependents);
  return empty_reply(manager->unload(request.model_name(), given && flag->second.bool_param()));
}

Reply system_status(Service& service, const inference::SystemSharedMemoryStatusRequest& request) {
  OIP_ASSIGN(const std::vector<Region> regions, service.regions.list(RegionKind::kSystem, request.name()));
  inference::SystemSharedMemoryStatusResponse reply;
  for (const Region& region : regions) {
    auto& status = (*reply.mutable_regions())[region.name];
    status.set_name(region.name);
    status.set_key(region.handle);
    status.set_offset(region.offset);
    status.set_byte_size(region.size_bytes);
  }
  return reply.SerializeAsString();
}

Reply cuda_status(Service& service, const inference::CudaSharedMemoryStatusRequest& request) {
  OIP_ASSIGN(const std::vector<Region> regions, service.regions.list(RegionKind::kCuda, request.name()));
  inference::CudaSharedMemoryStatusResponse reply;
  for (const Region& region : regions) {
    auto& status = (*reply.mutable_regions())[region.name];
    status.set_name(region.name);
    status.set_device_id(region.gpu);
    status.set_byte_size(region.size_bytes);
  }
  return reply.SerializeAsString();
}

Reply system_register(Service& service, const inference::SystemSharedMemoryRegisterRequest& request) {
  return empty_reply(service.regions.add(
      {request.name(), RegionKind::kSystem, request.key(), 0, request.offset(), request.byte_size()}));
}

Reply cuda_register(Service& service, const inference::CudaSharedMemoryRegisterRequest& request) {
  return empty_reply(service.regions.add({request.name(), RegionKind::kCuda, request.raw_handle(),
                                          request.device_id(), 0, request.byte_size()}));
}

Reply system_unregister(Service& service, const inference::SystemSharedMemoryUnregisterRequest& request) {
  return empty_reply(service.regions.remove(RegionKind::kSystem, request.name()));
}

Reply cuda_unregister(Service& service, const inference::CudaSharedMemoryUnregisterRequest& request) {
  return empty_reply(service.regions.remove(RegionKind::kCuda, request.name()));
}

Reply trace_setting(Service& service, const inference::TraceSettingRequest& request) {
  if (!request.model_name().empty())
    OIP_TRY(service.engine.call(&Engine::model_config, request.model_name(), "").status());
  TraceSettings changes;
  for (const auto& [name, setting] : request.settings())
    changes[name] = {setting.value().begin(), setting.value().end()};
  OIP_ASSIGN(const TraceSettings settings, service.settings.change_trace(request.model_name(), changes));
  inference::TraceSettingResponse reply;
  for (const auto& [name, values] : settings)
    (*reply.mutable_settings())[name].mutable_value()->Add(values.begin(), values.end());
  return reply.SerializeAsString();
}

Reply log_settings(Service& service, const inference::LogSettingsRequest& request) {
  LogSettings changes;
  for (const auto& [name, setting] : request.settings()) {
    if (setting.has_bool_param()) changes[name] = setting.bool_param();
    if (setting.has_uint32_param()) changes[name] = setting.uint32_param();
    if (setting.has_string_param()) changes[name] = setting.string_param();
  }
  OIP_ASSIGN(const LogSettings settings, service.settings.change_log(changes));
  inference::LogSettingsResponse reply;
  for (const auto& [name, value] : settings) {
    auto& setting = (*reply.mutable_settings())[name];
    if (const auto* flag = std::get_if<bool>(&value)) setting.set_bool_param(*flag);
    if (const auto* number = std::get_if<std::uint32_t>(&value)) setting.set_uint32_param(*number);
    if (const auto* text = std::get_if<std::string>(&value)) setting.set_string_param(*text);
  }
  return reply.SerializeAsString();
}

Reply dispatch(Service& service, const GrpcCall& call) {
  const auto serve = [&]<typename Request>(Reply (*handler)(Service&, const Request&)) -> Reply {
    OIP_ASSIGN(const Request request, parse_grpc<Request>(call.message));
    return handler(service, request);
  };
  switch (call.action) {
    case Action::kModelConfig:
      return serve(model_config);
    case Action::kStatistics:
      return serve(statistics);
    case Action::kIndex:
      return serve(repository_index);
    case Action::kLoad:
      return serve(load_model);
    case Action::kUnload:
      return serve(unload_model);
    case Action::kSystemStatus:
      return serve(system_status);
    case Action::kSystemRegister:
      return serve(system_register);
    case Action::kSystemUnregister:
      return serve(system_unregister);
    case Action::kCudaStatus:
      return serve(cuda_status);
    case Action::kCudaRegister:
      return serve(cuda_register);
    case Action::kCudaUnregister:
      return serve(cuda_unregister);
    case Action::kTraceSetting:
      return serve(trace_setting);
    case Action::kLogSettings:
      return serve(log_settings);
    default:
      throw std::logic_error("not a call of an extension");
  }
}

}  // namespace

Result<std::string> call_extension(const ServiceCall& call, GrpcCall request) {
  call.apply(&Behaviour::before_grpc, request);
  Reply reply = dispatch(call.service(), request);
  call.apply(&Behaviour::grpc, request, reply);
  return reply;
}

}  // namespace oipcheck::mocks
