#pragma once

#include <map>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

namespace oipcheck::backends {

// Something that a backend holds a handle to.
struct HostObject {
  const std::type_info* type = nullptr;
  std::uintptr_t handle = 0;
  const void* owner = nullptr;  // Its handle ends with this.
  // If the backend must give it back: the rule that says so, and what it is.
  std::string_view leak_rule;
  std::string description;
};

// A handle is a serial number and never an address, so no misuse of one can corrupt the host.
class Handles {
 public:
  template <typename Handle, typename Object>
  Object& add(Handle** handle, Object object, const void* owner = nullptr) {
    const auto kept = std::make_shared<Object>(std::move(object));
    kept->handle = last_ += alignof(std::max_align_t);
    kept->type = &typeid(Object);
    kept->owner = owner;
    live_[last_] = kept;
    *handle = handle_of<Handle>(*kept);
    return *kept;
  }

  template <typename Handle>
  static Handle* handle_of(const HostObject& object) {
    return reinterpret_cast<Handle*>(object.handle);  // NOLINT(performance-no-int-to-ptr)
  }

  // Null unless it is live and of that type.
  template <typename Object>
  Object* find(const void* handle) const {
    const auto found = live_.find(reinterpret_cast<std::uintptr_t>(handle));
    return found != live_.end() && *found->second->type == typeid(Object)
               ? static_cast<Object*>(found->second.get())
               : nullptr;
  }

  bool has_ended(const void* handle) const {
    const auto number = reinterpret_cast<std::uintptr_t>(handle);
    return number > kFirst && number <= last_ && !live_.contains(number);
  }

  // The object lives as long as the result.
  std::shared_ptr<HostObject> remove(const HostObject& object) {
    remove_owned_by(&object);
    return std::move(live_.extract(object.handle).mapped());
  }

  std::vector<std::shared_ptr<HostObject>> remove_owned_by(const void* owner) {
    std::vector<std::shared_ptr<HostObject>> owned;
    for (const auto& [handle, object] : live_) {
      if (object->owner == owner) owned.push_back(object);
    }
    for (const auto& object : owned) remove(*object);
    return owned;
  }

 private:
  static constexpr std::uintptr_t kFirst = std::uintptr_t{0xface} << 48;

  std::map<std::uintptr_t, std::shared_ptr<HostObject>> live_;
  std::uintptr_t last_ = kFirst;
};

}  // namespace oipcheck::backends
