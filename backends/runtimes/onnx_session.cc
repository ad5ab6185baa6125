#include "backends/runtimes/onnx_session.h"

#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <cstdlib>

#include "backends/runtimes/file_kinds.h"
#include "backends/runtimes/onnx_providers.h"
#include "backends/system/companions.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// This is the API of ONNX Runtime 1.16, which has every function used here.
constexpr std::uint32_t kApiVersion = 16;
constexpr const char* kLibraryVariable = "OIPCHECK_ONNX_LIBRARY";

template <typename Function>
auto guarded(Function function) -> decltype(function()) {
  try {
    return function();
  } catch (const Ort::Exception& error) {
    return Status(error.GetOrtErrorCode() == ORT_INVALID_ARGUMENT ? Code::kInvalidArgument : Code::kInternal,
                  "ONNX Runtime: " + printable(replace_all(trim(error.what()), "\n", " ")));
  }
}

Result<void*> open_library(std::string named) {
  if (const char* variable = std::getenv(kLibraryVariable); named.empty() && variable != nullptr)
    named = variable;
  std::vector<std::string> candidates{companion_path("libonnxruntime.so"), "libonnxruntime.so.1",
                                      "libonnxruntime.so"};
  if (!named.empty()) candidates = {named};
  for (const std::string& path : candidates) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  if (!named.empty()) return invalid_argument("cannot load ONNX Runtime: {}", printable(dlerror()));
  return unimplemented(
      "ONNX Runtime is not installed; name a libonnxruntime.so with --onnx-library or {}, and see "
      "docs/models.md",
      kLibraryVariable);
}

Result<const OrtApiBase*> open_api(const std::string& named) {
  OIP_ASSIGN(void* const library, open_library(named));
  const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  if (get_base == nullptr) return invalid_argument("cannot load ONNX Runtime: {}", printable(dlerror()));
  return get_base();
}

// Neither the library nor its environment is ever let go, since sessions may end as late as the process.
Result<Ort::Env*> load_runtime(const std::string& named) {
  OIP_ASSIGN(const OrtApiBase* base, open_api(named));
  const OrtApi* api = base->GetApi(kApiVersion);
  if (api == nullptr)
    return invalid_argument("ONNX Runtime {} is too old; 1.{} or later is needed", base->GetVersionString(),
                            kApiVersion);
  Ort::InitApi(api);
  // Errors come back as statuses, so they need no log.
  return guarded([]() -> Result<Ort::Env*> { return new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "oipcheck"); });
}

const Result<Ort::Env*>& runtime(const RuntimeOptions& options) {
  static const Result<Ort::Env*> kRuntime = load_runtime(options.onnx_library);
  return kRuntime;
}

Result<std::vector<OnnxProvider>> providers_for(const RuntimeOptions& options) {
  OIP_TRY(runtime(options).status());
  return guarded([&] { return choose_providers(options, Ort::GetAvailableProviders()); });
}

// The CUDA and TensorRT providers each have these four functions.
template <typename Settings, typename Update, typename Release, typename Append>
void add_provider(const OnnxProvider& provider, OrtSessionOptions* session, OrtStatus* (*create)(Settings**),
                  Update update, Release release, Append append) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : provider.settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  Settings* created = nullptr;
  Ort::ThrowOnError(create(&created));
  const std::unique_ptr<Settings, Release> settings(created, release);
  Ort::ThrowOnError(update(created, keys.data(), values.data(), keys.size()));
  Ort::ThrowOnError(append(session, created));
}

Ort::SessionOptions session_options(std::span<const OnnxProvider> providers) {
  Ort::SessionOptions options;
  // Spinning threads would starve the server under test.
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  const OrtApi& api = Ort::GetApi();
  for (const OnnxProvider& provider : providers) {
    if (provider.name == kCudaProvider)
      add_provider(provider, options, api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                   api.ReleaseCUDAProviderOptions, api.SessionOptionsAppendExecutionProvider_CUDA_V2);
    if (provider.name == kTensorRtProvider)
      add_provider(provider, options, api.CreateTensorRTProviderOptions, api.UpdateTensorRTProviderOptions,
                   api.ReleaseTensorRTProviderOptions, api.SessionOptionsAppendExecutionProvider_TensorRT_V2);
  }
  return options;
}

Ort::Value value_of(Tensor& tensor) {
  const auto type =
      static_cast<ONNXTensorElementDataType>(kOnnxElementTypes.at(static_cast<std::size_t>(tensor.datatype)));
  if (tensor.datatype != DataType::kBytes)
    return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault),
                                    tensor.bytes.data(), tensor.bytes.size(), tensor.shape.data(),
                                    tensor.shape.size(), type);
  Ort::Value value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.shape.data(),
                                              tensor.shape.size(), type);
  ElementCursor cursor(tensor);
  for (std::size_t i = 0; !cursor.done(); ++i) {
    const std::string_view element = cursor.next();
    std::ranges::copy(element, value.GetResizedStringTensorElementBuffer(i, element.size()));
  }
  return value;
}

Result<Tensor> tensor_of(const std::string& name, const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo facts = value.GetTensorTypeAndShapeInfo();
  const std::optional<DataType> datatype = datatype_of_onnx(facts.GetElementType());
  if (!datatype) return internal_error("output {} has a datatype that the protocol lacks", cite(name));
  Tensor tensor{name, *datatype, facts.GetShape()};
  const std::size_t count = facts.GetElementCount();
  if (*datatype != DataType::kBytes && count > 0)
    tensor.bytes.assign(static_cast<const char*>(value.GetTensorRawData()), count * element_size(*datatype));
  for (std::size_t i = 0; *datatype == DataType::kBytes && i < count; ++i)
    OIP_TRY(append_bytes_element(value.GetStringTensorElement(i), tensor.bytes));
  return tensor;
}

class LoadedSession final : public OnnxSession {
 public:
  explicit LoadedSession(Ort::Session session) : session_(std::move(session)) {}

  Result<std::vector<Tensor>> run(std::span<Tensor> inputs, std::span<const std::string> outputs) override {
    return guarded([&]() -> Result<std::vector<Tensor>> {
      std::vector<const char*> input_names;
      std::vector<Ort::Value> values;
      for (Tensor& input : inputs) {
        input_names.push_back(input.name.c_str());
        values.push_back(value_of(input));
      }
      std::vector<const char*> output_names(outputs.size());
      std::ranges::transform(outputs, output_names.begin(), &std::string::c_str);
      const std::vector<Ort::Value> results =
          session_.Run(Ort::RunOptions(), input_names.data(), values.data(), values.size(),
                       output_names.data(), output_names.size());
      std::vector<Tensor> tensors;
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (!results[i].HasValue()) continue;
        OIP_ASSIGN(tensors.emplace_back(), tensor_of(outputs[i], results[i]));
      }
      return tensors;
    });
  }

  Result<Shape> output_shape(const std::string& name) const override {
    return guarded([&]() -> Result<Shape> {
      for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
        if (name != session_.GetOutputNameAllocated(i, Ort::AllocatorWithDefaultOptions()).get()) continue;
        const Ort::TypeInfo type = session_.GetOutputTypeInfo(i);
        if (type.GetONNXType() == ONNX_TYPE_TENSOR) return type.GetTensorTypeAndShapeInfo().GetShape();
      }
      return unimplemented("output {} is no plain tensor", cite(name));
    });
  }

 private:
  Ort::Session session_;
};

}  // namespace

Result<std::string> onnx_runtime_version() {
  OIP_ASSIGN(const OrtApiBase* base, open_api(""));
  return std::string(base->GetVersionString());
}

Status check_onnx_runtime(const RuntimeOptions& options) { return providers_for(options).status(); }

Result<std::unique_ptr<OnnxSession>> start_onnx_session(const ModelSource& source,
                                                        const RuntimeOptions& options) {
  OIP_ASSIGN(const std::vector<OnnxProvider> providers, providers_for(options));
  // TensorRT has no setting for TF32 in ONNX Runtime, but obeys this variable.
  if (options.provider == "trt") setenv("NVIDIA_TF32_OVERRIDE", "0", 0);
  return guarded([&]() -> Result<std::unique_ptr<OnnxSession>> {
    const Ort::Env& environment = **runtime(options);
    // Only from a path does it find weights that lie beside the model.
    if (source.on_disk)
      return {std::make_unique<LoadedSession>(
          Ort::Session(environment, source.path.c_str(), session_options(providers)))};
    OIP_ASSIGN(const FileBytes file, source.read(source.path, kMaxModelFileBytes));
    return {std::make_unique<LoadedSession>(
        Ort::Session(environment, file.bytes.data(), file.bytes.size(), session_options(providers)))};
  });
}

}  // namespace oipcheck::backends
