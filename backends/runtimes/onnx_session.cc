#include "backends/runtimes/onnx_session.h"

#include <cstdlib>
#include <filesystem>

#include "backends/runtimes/file_kinds.h"
#include "backends/runtimes/onnx_graph.h"
#include "backends/runtimes/onnx_library.h"
#include "backends/runtimes/onnx_providers.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

using OwnedValue = OnnxLibrary::Owned<ort::Value>;

const Result<OnnxLibrary>& library_of_the_process(const RuntimeOptions& options) {
  static const auto* const kLibrary = new Result<OnnxLibrary>(OnnxLibrary::load(options.onnx_library));
  return *kLibrary;
}

Result<std::vector<OnnxProvider>> providers_for(const RuntimeOptions& options) {
  const Result<OnnxLibrary>& library = library_of_the_process(options);
  OIP_TRY(library.status());
  char** names = nullptr;
  int count = 0;
  OIP_TRY(library->call(ort::kGetAvailableProviders, &names, &count));
  const std::vector<std::string> available(names, std::next(names, count));
  OIP_TRY(library->call(ort::kReleaseAvailableProviders, names, count));
  return choose_providers(options, available);
}

// The CUDA and TensorRT providers each have these four functions.
Status add_provider(const OnnxLibrary& library, const OnnxProvider& provider, ort::SessionOptions* session,
                    auto create, auto update, auto release, auto append) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : provider.settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  OIP_ASSIGN(const auto settings, library.make(release, create));
  OIP_TRY(library.call(update, settings.get(), keys.data(), values.data(), keys.size()));
  return library.call(append, session, settings.get());
}

Result<OnnxLibrary::Owned<ort::SessionOptions>> session_options(const OnnxLibrary& library,
                                                                std::span<const OnnxProvider> providers) {
  OIP_ASSIGN(auto options, library.make(ort::kReleaseSessionOptions, ort::kCreateSessionOptions));
  // Spinning threads would starve the server under test.
  OIP_TRY(library.call(ort::kAddSessionConfigEntry, options.get(), "session.intra_op.allow_spinning", "0"));
  for (const OnnxProvider& provider : providers) {
    if (provider.name == kCudaProvider) {
      OIP_TRY(add_provider(library, provider, options.get(), ort::kCreateCUDAProviderOptions,
                           ort::kUpdateCUDAProviderOptions, ort::kReleaseCUDAProviderOptions,
                           ort::kSessionOptionsAppendExecutionProviderCUDAV2));
    }
    if (provider.name == kTensorRtProvider) {
      OIP_TRY(add_provider(library, provider, options.get(), ort::kCreateTensorRTProviderOptions,
                           ort::kUpdateTensorRTProviderOptions, ort::kReleaseTensorRTProviderOptions,
                           ort::kSessionOptionsAppendExecutionProviderTensorRTV2));
    }
  }
  return options;
}

// Unless the tensor holds text, the value points into it.
Result<OwnedValue> value_of(const OnnxLibrary& library, Tensor& tensor) {
  const int type = kOnnxElementTypes.at(static_cast<std::size_t>(tensor.datatype));
  if (tensor.datatype != DataType::kBytes) {
    OIP_ASSIGN(const auto memory, library.make(ort::kReleaseMemoryInfo, ort::kCreateCpuMemoryInfo,
                                               ort::kDeviceAllocator, ort::kMemTypeDefault));
    return library.make(ort::kReleaseValue, ort::kCreateTensorWithDataAsOrtValue, memory.get(),
                        tensor.bytes.data(), tensor.bytes.size(), tensor.shape.data(), tensor.shape.size(),
                        type);
  }
  OIP_ASSIGN(auto* const allocator, library.get<ort::Allocator*>(ort::kGetAllocatorWithDefaultOptions));
  OIP_ASSIGN(OwnedValue value, library.make(ort::kReleaseValue, ort::kCreateTensorAsOrtValue, allocator,
                                            tensor.shape.data(), tensor.shape.size(), type));
  ElementCursor cursor(tensor);
  for (std::size_t i = 0; !cursor.done(); ++i) {
    const std::string_view element = cursor.next();
    OIP_ASSIGN(char* const room,
               library.get<char*>(ort::kGetResizedStringTensorElementBuffer, value.get(), i, element.size()));
    std::ranges::copy(element, room);
  }
  return value;
}

Result<Shape> shape_in(const OnnxLibrary& library, const ort::TensorTypeAndShapeInfo* facts) {
  OIP_ASSIGN(const std::size_t rank, library.get<std::size_t>(ort::kGetDimensionsCount, facts));
  Shape shape(rank);
  OIP_TRY(library.call(ort::kGetDimensions, facts, shape.data(), rank));
  return shape;
}

Status append_strings(const OnnxLibrary& library, const ort::Value* value, std::size_t count,
                      Tensor& tensor) {
  for (std::size_t i = 0; i < count; ++i) {
    OIP_ASSIGN(const std::size_t size,
               library.get<std::size_t>(ort::kGetStringTensorElementLength, value, i));
    std::string element(size, '\0');
    OIP_TRY(library.call(ort::kGetStringTensorElement, value, size, i, element.data()));
    OIP_TRY(append_bytes_element(element, tensor.bytes));
  }
  return {};
}

Result<Tensor> tensor_of(const OnnxLibrary& library, const std::string& name, ort::Value* value) {
  OIP_ASSIGN(const auto facts,
             library.make(ort::kReleaseTensorTypeAndShapeInfo, ort::kGetTensorTypeAndShape, value));
  OIP_ASSIGN(const int type, library.get<int>(ort::kGetTensorElementType, facts.get()));
  const std::optional<DataType> datatype = datatype_of_onnx(type);
  if (!datatype) return internal_error("output {} has a datatype that the protocol lacks", cite(name));
  Tensor tensor{name, *datatype};
  OIP_ASSIGN(tensor.shape, shape_in(library, facts.get()));
  OIP_ASSIGN(const std::size_t count,
             library.get<std::size_t>(ort::kGetTensorShapeElementCount, facts.get()));
  if (*datatype == DataType::kBytes) {
    OIP_TRY(append_strings(library, value, count, tensor));
  } else if (count > 0) {
    OIP_ASSIGN(const void* const data, library.get<void*>(ort::kGetTensorMutableData, value));
    tensor.bytes.assign(static_cast<const char*>(data), count * element_size(*datatype));
  }
  return tensor;
}

Result<ort::Session*> load_as_it_is(const OnnxLibrary& library, const ModelSource& source,
                                    const ort::SessionOptions* settings) {
  // Only from a path does every version find weights that lie beside the model.
  if (source.on_disk)
    return library.get<ort::Session*>(ort::kCreateSession, library.environment(), source.path.c_str(),
                                      settings);
  OIP_ASSIGN(const FileBytes file, source.read(source.path, kMaxModelFileBytes));
  return library.get<ort::Session*>(ort::kCreateSessionFromArray, library.environment(), file.bytes.data(),
                                    file.bytes.size(), settings);
}

Result<ort::Session*> load_with_previous_opset(const OnnxLibrary& library, const ModelSource& source,
                                               ort::SessionOptions* settings) {
  OIP_ASSIGN(const FileBytes file, source.read(source.path, kMaxModelFileBytes));
  OIP_ASSIGN(files::OnnxModel model, parse_onnx(file.bytes));
  const std::optional<std::string> bytes = with_previous_opset(std::move(model));
  if (!bytes) return invalid_argument("the model needs its own opset");
  const std::string folder = std::filesystem::absolute(source.path).parent_path();
  OIP_TRY(library.call(ort::kAddSessionConfigEntry, settings,
                       "session.model_external_initializers_file_folder_path", folder.c_str()));
  return library.get<ort::Session*>(ort::kCreateSessionFromArray, library.environment(), bytes->data(),
                                    bytes->size(), settings);
}

class LoadedSession final : public OnnxSession {
 public:
  LoadedSession(const OnnxLibrary& library, ort::Session* session)
      : library_(library), session_(library.own(session, ort::kReleaseSession)) {}

  Result<std::vector<Tensor>> run(std::span<Tensor> inputs, std::span<const std::string> outputs) override {
    std::vector<const char*> input_names;
    std::vector<const ort::Value*> values;
    std::vector<OwnedValue> owners;
    for (Tensor& input : inputs) {
      OIP_ASSIGN(OwnedValue value, value_of(library_, input));
      input_names.push_back(input.name.c_str());
      values.push_back(value.get());
      owners.push_back(std::move(value));
    }
    std::vector<const char*> output_names(outputs.size());
    std::ranges::transform(outputs, output_names.begin(), &std::string::c_str);
    std::vector<ort::Value*> results(outputs.size());
    OIP_TRY(library_.call(ort::kRun, session_.get(), nullptr, input_names.data(), values.data(),
                          values.size(), output_names.data(), output_names.size(), results.data()));
    for (ort::Value* result : results) owners.push_back(library_.own(result, ort::kReleaseValue));
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < results.size(); ++i) {
      OIP_ASSIGN(const int is_present, library_.get<int>(ort::kHasValue, results[i]));
      if (is_present == 0) continue;
      OIP_ASSIGN(tensors.emplace_back(), tensor_of(library_, outputs[i], results[i]));
    }
    return tensors;
  }

  Result<Shape> output_shape(const std::string& name) const override {
    OIP_ASSIGN(const std::size_t count,
               library_.get<std::size_t>(ort::kSessionGetOutputCount, session_.get()));
    for (std::size_t i = 0; i < count; ++i) {
      OIP_ASSIGN(const std::string its_name, output_name(i));
      if (its_name != name) continue;
      OIP_ASSIGN(const auto type,
                 library_.make(ort::kReleaseTypeInfo, ort::kSessionGetOutputTypeInfo, session_.get(), i));
      OIP_ASSIGN(const auto* const facts, library_.get<const ort::TensorTypeAndShapeInfo*>(
                                              ort::kCastTypeInfoToTensorInfo, type.get()));
      if (facts != nullptr) return shape_in(library_, facts);
    }
    return unimplemented("output {} is no plain tensor", cite(name));
  }

 private:
  Result<std::string> output_name(std::size_t index) const {
    OIP_ASSIGN(auto* const allocator, library_.get<ort::Allocator*>(ort::kGetAllocatorWithDefaultOptions));
    OIP_ASSIGN(char* const text,
               library_.get<char*>(ort::kSessionGetOutputName, session_.get(), index, allocator));
    std::string name = text;
    OIP_TRY(library_.call(ort::kAllocatorFree, allocator, text));
    return name;
  }

  const OnnxLibrary& library_;
  OnnxLibrary::Owned<ort::Session> session_;
};

}  // namespace

Result<std::string> onnx_runtime_version() {
  const Result<OnnxLibrary>& library = library_of_the_process({});
  OIP_TRY(library.status());
  return fmt::format("{}, {}", library->version(), printable(library->path()));
}

Status check_onnx_runtime(const RuntimeOptions& options) { return providers_for(options).status(); }

Result<std::unique_ptr<OnnxSession>> start_onnx_session(const ModelSource& source,
                                                        const RuntimeOptions& options) {
  OIP_ASSIGN(const std::vector<OnnxProvider> providers, providers_for(options));
  // TensorRT has no setting for TF32 in ONNX Runtime, but obeys this variable.
  if (options.provider == "trt") setenv("NVIDIA_TF32_OVERRIDE", "0", 0);
  const OnnxLibrary& library = *library_of_the_process(options);
  OIP_ASSIGN(const auto settings, session_options(library, providers));
  Result<ort::Session*> session = load_as_it_is(library, source, settings.get());
  if (!session.ok()) {
    const Result<ort::Session*> second_try = load_with_previous_opset(library, source, settings.get());
    if (!second_try.ok()) return session.status();
    session = second_try;
  }
  return {std::make_unique<LoadedSession>(library, *session)};
}

}  // namespace oipcheck::backends
