#pragma once

#include <map>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

// A handle is what a backend holds in place of a pointer to one of the host's objects.
namespace oipcheck::backends {

// Something that a backend holds a handle to.
struct HostObject {
  const std::type_info* type = nullptr;
  std::uintptr_t handle = 0;
  const void* owner = nullptr;  // The handle ends when its owner's does.
  // If the backend must give the object back, these name the rule that says so, and the object.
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

  // Returns null unless the handle is live and its object has that type.
  template <typename Object>
  Object* find(const void* handle) const {
    const auto found = live_.find(reinterpret_cast<std::uintptr_t>(handle));
    if (found == live_.end() || *found->second->type != typeid(Object)) return nullptr;
    return static_cast<Object*>(found->second.get());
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
