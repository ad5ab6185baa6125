// The API table maps each function of the C API to the C++ body that implements it.
#pragma once

#include "backends/models/model_config.h"
#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

using ApiTable = std::map<std::string_view, void*>;

// Returns null if the host lacks the function.
void* find_api_function(const char* name);
void* refuse_api_function(const char* name);

// Each of these adds one source file's functions to the table.
ApiTable server_functions();
ApiTable model_functions();
ApiTable request_functions();
ApiTable response_functions();
ApiTable metric_functions();
ApiTable inference_functions();

struct BadHandle : std::exception {
  explicit BadHandle(const void* given) : handle(given) {}
  const void* handle;
};

// Reports the breach.
Status misuse_of(const BadHandle& bad);

template <typename Object>
Object& object_of(const void* handle) {
  auto* const object = host().handles.find<std::remove_const_t<Object>>(handle);
  if (object == nullptr) throw BadHandle(handle);
  return *object;
}

// An argument as a body asks for it: as it came, or as the object that it is a handle to.
template <typename Raw>
struct ApiArgument {
  Raw raw;

  operator Raw() const { return raw; }

  template <std::derived_from<HostObject> Object>
  operator Object&() const {
    return object_of<Object>(raw);
  }
};

// A body runs under the host's mutex. In place of an error it returns a Status, or nothing.
template <typename Signature, typename Body>
struct ApiFunction;

template <typename Return, typename... Raw, typename Body>
struct ApiFunction<Return(Raw...), Body> {
  static inline std::string_view name;

  static Return call(Raw... raw) noexcept {  // NOLINT(bugprone-exception-escape)
    const std::scoped_lock lock(host().mutex);
    host().current_call = name;
    host().emit({HostEvent::Kind::kCall, std::string(name)});
    host().on_call.notify_all();
    using Outcome = decltype(Body()(ApiArgument<Raw>{raw}...));
    try {
      if constexpr (std::is_same_v<Outcome, Status>) {
        return host().new_error(Body()(ApiArgument<Raw>{raw}...));
      } else if constexpr (std::is_void_v<Outcome>) {
        Body()(ApiArgument<Raw>{raw}...);
        return Return();
      } else {
        return Body()(ApiArgument<Raw>{raw}...);
      }
    } catch (const BadHandle& bad) {
      [[maybe_unused]] const Status status = misuse_of(bad);
      if constexpr (std::is_same_v<Return, TRITONSERVER_Error*>)
        return host().new_error(status);
      else if constexpr (std::is_same_v<Return, const char*>)
        return "";
      else
        return Return();
    }
  }
};

template <typename Signature, typename Body>
ApiTable::value_type api_entry(std::string_view name, Body /*body*/) {
  ApiFunction<Signature, Body>::name = name;
  return {name, reinterpret_cast<void*>(&ApiFunction<Signature, Body>::call)};
}

#define OIP_API(name, ...) api_entry<decltype(name)>(#name, __VA_ARGS__)

// As in Triton, a null handle may be deleted.
template <typename Object, typename Handle>
void delete_object(Handle* handle) {
  if (handle != nullptr) host().handles.remove(object_of<Object>(handle));
}

// Stores a result that the backend may choose not to receive.
template <typename T>
void give(T* place, std::type_identity_t<T> value) {
  if (place != nullptr) *place = value;
}

inline void give_location(Location location, TRITONSERVER_MemoryType* type, std::int64_t* device) {
  give(type, static_cast<TRITONSERVER_MemoryType>(location.type));
  give(device, location.gpu);
}

inline Location location_in(TRITONSERVER_MemoryType type, std::int64_t device) {
  return {static_cast<MemoryType>(type), type == TRITONSERVER_MEMORY_GPU ? static_cast<int>(device) : 0};
}

// The attributes last as long as their owner.
inline void give_attributes(View buffer, const HostObject& owner, TRITONSERVER_BufferAttributes** handle) {
  AttributesObject& attributes = host().handles.add(handle, AttributesObject{{}, buffer.size}, &owner);
  give_location(buffer.location, &attributes.memory, &attributes.device);
}

inline Status check_index(std::string_view what, std::uint32_t index, std::size_t count) {
  if (index < count) return {};
  return invalid_argument("there is no {} number {}, of {}", what, index, count);
}

inline TRITONSERVER_DataType api_type_of(DataType datatype) {
  return static_cast<TRITONSERVER_DataType>(config_number_of(datatype));
}

template <typename AnyTensor, typename Rank>
void give_tensor(const AnyTensor& tensor, const char** name, TRITONSERVER_DataType* datatype,
                 const std::int64_t** shape, Rank* rank) {
  give(name, tensor.name.c_str());
  give(datatype, api_type_of(tensor.datatype));
  give(shape, tensor.shape.data());
  give(rank, static_cast<Rank>(tensor.shape.size()));
}

inline std::optional<DataType> datatype_in(TRITONSERVER_DataType type) {
  const auto* const found = std::ranges::find(kDataTypes, type, api_type_of);
  return found == kDataTypes.end() ? std::nullopt : std::optional(*found);
}

template <typename Handle, typename Object>
Object& add_to_give_back(Handle** handle, Object object, const std::string& what,
                         const void* owner = nullptr) {
  object.leak_rule = "backend.memory-freed";
  object.description = fmt::format("{} from {}", what, host().current_call);
  return host().handles.add(handle, std::move(object), owner);
}

}  // namespace oipcheck::backends
