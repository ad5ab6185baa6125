// Finds and loads libonnxruntime.so, and calls its functions.
#pragma once

#include <memory>

#include "backends/runtimes/onnx_api.h"
#include "backends/tensor/status.h"

namespace oipcheck::backends {

// Neither the library nor its environment is ever let go, since sessions may end as late as the process.
class OnnxLibrary {
 public:
  template <typename Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  // With no name, this looks where docs/models.md says. Unimplemented if it then finds none.
  static Result<OnnxLibrary> load(std::string named);

  const std::string& version() const { return version_; }
  const std::string& path() const { return path_; }
  const ort::Env* environment() const { return environment_; }

  template <typename... Parameters, typename... Arguments>
  Status call(ort::Function<ort::Status*(Parameters...)> function, Arguments... arguments) const {
    return status_of(find(function)(arguments...));
  }

  // For a function whose last parameter is its result.
  template <typename Value, typename Signature, typename... Arguments>
  Result<Value> get(ort::Function<Signature> function, Arguments... arguments) const {
    Value value{};
    OIP_TRY(call(function, arguments..., &value));
    return value;
  }

  template <typename Object>
  Owned<Object> own(Object* object, ort::Function<void(Object*)> release) const {
    return {object, find(release)};
  }

  // For a function whose result the caller must release.
  template <typename Object, typename Signature, typename... Arguments>
  Result<Owned<Object>> make(ort::Function<void(Object*)> release, ort::Function<Signature> function,
                             Arguments... arguments) const {
    OIP_ASSIGN(Object* const object, get<Object*>(function, arguments...));
    return own(object, release);
  }

 private:
  template <typename Signature>
  Signature* find(ort::Function<Signature> function) const {
    return reinterpret_cast<Signature*>(table_[function.place]);
  }

  Status status_of(ort::Status* status) const;

  ort::Table table_ = nullptr;
  ort::Env* environment_ = nullptr;
  std::string version_;
  std::string path_;
};

}  // namespace oipcheck::backends
