#include "backends/triton_host/loaded_backend.h"

#include <dlfcn.h>

#include <filesystem>

#include "backends/codecs/json_writer.h"
#include "backends/models/model_server.h"
#include "backends/system/companions.h"
#include "backends/triton_host/api_table.h"
#include "backends/triton_host/cuda_watch.h"
#include "backends/triton_host/shim.h"

namespace oipcheck::backends {
namespace {

std::string offered_api() {
  return fmt::format("this host offers version {}.{} of the backend API", TRITONBACKEND_API_VERSION_MAJOR,
                     TRITONBACKEND_API_VERSION_MINOR);
}

// The shim is loaded globally, so that its functions also win over those of a real server's library that a
// backend brings along.
Status load_shim() {
  void* const shim = dlopen(companion_path("libtritonserver.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  auto* const hooks = static_cast<ShimHooks*>(shim == nullptr ? nullptr : dlsym(shim, "oipcheck_shim_hooks"));
  if (hooks == nullptr) return internal_error("oipcheck is not installed whole: {}", dlerror());
  *hooks = {find_api_function, refuse_api_function};
  return {};
}

// Says whether the loader has failed for want of one of NVIDIA's libraries, or of a function of their driver.
bool lacks_part_of_cuda(std::string_view cause) {
  constexpr auto kLibraries =
      std::to_array<std::string_view>({"libcuda", "libcublas", "libcudnn", "libcufft", "libcurand",
                                       "libcusolver", "libcusparse", "libnccl", "libnpp", "libnv"});
  if (std::ranges::any_of(kLibraries, [&](std::string_view name) { return cause.starts_with(name); }))
    return true;
  constexpr std::string_view kSymbol = "undefined symbol: cu";
  const std::size_t at = cause.find(kSymbol);
  if (at == std::string_view::npos) return false;
  const std::string_view rest = cause.substr(at + kSymbol.size());
  return rest.starts_with("da") ||
         (!rest.empty() && std::isupper(static_cast<unsigned char>(rest.front())) != 0);
}

// The library is never closed: a backend's threads may outlive its Finalize, and a debugger wants its
// symbols.
Result<void*> load_library(const std::string& path) {
  static const Status kShim = load_shim();
  OIP_TRY(kShim);
  void* library = nullptr;
  OIP_TRY(host().enter("dlopen", [&] {
    // A static object may keep what it has allocated until the process ends.
    if (host().cuda != nullptr) host().cuda->allow_leaks(true);
    library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (host().cuda != nullptr) host().cuda->allow_leaks(false);
    return nullptr;
  }));
  const std::scoped_lock lock(host().mutex);
  if (library == nullptr) {
    const std::string cause = printable(dlerror());
    if (host().cuda != nullptr && lacks_part_of_cuda(cause))
      host().emit({HostEvent::Kind::kNotSimulated, "CUDA",
                   fmt::format("the backend needs a part of CUDA that is not simulated ({}); run it on a "
                               "GPU, with --device cuda",
                               cause)});
    return invalid_argument("{}{}", cause,
                            cause.find("symbol: TRITON") == std::string::npos ? "" : "; " + offered_api());
  }
  if (dlsym(library, kExecuteFunction) == nullptr)
    return invalid_argument("{} does not export {}", printable(path), kExecuteFunction);
  return library;
}

std::string backend_config(std::map<std::string, std::string> settings, const std::filesystem::path& folder) {
  settings.insert({{"auto-complete-config", "true"},
                   {"backend-directory", folder.parent_path()},
                   {"default-max-batch-size", "4"},
                   {"min-compute-capability", "6.000000"}});
  JsonWriter json;
  json.begin_object().key("cmdline").begin_object();
  for (const auto& [name, value] : settings) json.key(name).string(value);
  return json.end_object().end_object().take();
}

BackendObject& add_backend(const LibrarySource& source, const std::filesystem::path& folder,
                           const ModelSpec& spec, const ModelResources& resources) {
  const std::scoped_lock lock(host().mutex);
  void* handle = nullptr;
  BackendObject& backend = host().handles.add(&handle, BackendObject{{}, spec.backend, folder, resources});
  host().handles.add(&backend.config, MessageObject{{}, backend_config(source.settings, folder), true},
                     &backend);
  ++host().open_backends;
  host().metrics = &resources.server->metrics();
  return backend;
}

}  // namespace

Result<std::shared_ptr<LoadedBackend>> LoadedBackend::open(const LibrarySource& source, const ModelSpec& spec,
                                                           const ModelResources& resources) {
  static std::mutex mutex;
  static std::map<void*, std::weak_ptr<LoadedBackend>> open_ones;
  const std::scoped_lock lock(mutex);
  const std::filesystem::path path = std::filesystem::absolute(source.path);
  OIP_TRY(watch_cuda(resources.device));
  OIP_ASSIGN(void* const library, load_library(path));
  if (auto known = open_ones[library].lock()) return known;

  const auto backend =
      std::make_shared<LoadedBackend>(library, add_backend(source, path.parent_path(), spec, resources));
  if (const Status status = backend->call("TRITONBACKEND_Initialize", backend->object_); !status.ok())
    return invalid_argument("TRITONBACKEND_Initialize: {} ({})", status.message(), offered_api());
  backend->initialized_ = true;
  OIP_TRY(backend
              ->call("TRITONBACKEND_GetBackendAttribute", backend->object_,
                     Handles::handle_of<void>(backend->object_))
              .within("TRITONBACKEND_GetBackendAttribute"));
  open_ones[library] = backend;
  return backend;
}

LoadedBackend::~LoadedBackend() {
  if (initialized_) finalize("TRITONBACKEND_Finalize", object_);
  const std::scoped_lock lock(host().mutex);
  host().audit(&object_);
  host().handles.remove(object_);
  // Errors and messages do not say whose they are.
  if (--host().open_backends > 0) return;
  host().audit(nullptr);
  host().metrics = nullptr;
  audit_cuda();
}

void LoadedBackend::finalize(const char* name, const HostObject& object) const {
  const Status status = call(name, object);
  const std::scoped_lock lock(host().mutex);
  if (!status.ok()) static_cast<void>(host().breach("backend.lifecycle", status.within(name).message()));
}

void LoadedBackend::finish_cuda_work() {
  std::unique_lock lock(host().mutex);
  CudaStandIn* const cuda = host().cuda;
  lock.unlock();
  if (cuda != nullptr) cuda->finish_work();
}

void* LoadedBackend::find(const char* name) const { return dlsym(library_, name); }

}  // namespace oipcheck::backends
