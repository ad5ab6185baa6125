#include "backends/triton_host/host.h"

#include <iostream>

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// These are in the order of Triton's codes.
constexpr std::array kCodes{Code::kInternal,        Code::kInternal,    Code::kNotFound,
                            Code::kInvalidArgument, Code::kUnavailable, Code::kUnimplemented,
                            Code::kInvalidArgument, Code::kUnavailable};

void print(const HostEvent& event) {
  if (event.kind == HostEvent::Kind::kBreach || event.kind == HostEvent::Kind::kLog ||
      event.kind == HostEvent::Kind::kNotSimulated)
    std::cerr << fmt::format("oipcheck: {}: {}\n", event.name, event.text);
}

}  // namespace

Status ErrorObject::status() const {
  return {static_cast<std::size_t>(code) < kCodes.size() ? kCodes.at(code) : Code::kInternal,
          printable(text)};
}

// The host is never destroyed, since a backend's threads and static objects may call it as the process ends.
Host& host() {
  static Host& only = *new Host();
  return only;
}

void configure_host(HostSettings settings) {
  const std::scoped_lock lock(host().mutex);
  host().settings = std::move(settings);
}

void arm_host(std::vector<CallFault> faults) {
  const std::scoped_lock lock(host().mutex);
  host().faults = std::move(faults);
}

std::vector<CallFault> faults_that_never_struck() {
  const std::scoped_lock lock(host().mutex);
  return host().faults;
}

void Host::emit(const HostEvent& event) const {
  if (settings.observer) {
    settings.observer(event);
  } else {
    print(event);
  }
}

Status Host::breach(std::string_view rule, const std::string& text) const {
  emit({HostEvent::Kind::kBreach, std::string(rule), text});
  return internal_error("the backend broke the rule {}", rule);
}

Status Host::injected_fault() {
  for (CallFault& fault : faults) {
    if (current_call.ends_with(fault.call)) --fault.nth;
  }
  if (std::erase_if(faults, [](const CallFault& fault) { return fault.nth == 0; }) == 0) return {};
  return internal_error("{} failed, as the case demands", current_call);
}

TRITONSERVER_Error* Host::new_error(TRITONSERVER_Error_Code code, std::string text) {
  TRITONSERVER_Error* handle = nullptr;
  ErrorObject& error = handles.add(&handle, ErrorObject{{}, code, std::move(text)});
  error.leak_rule = "backend.errors-deleted";
  error.description = fmt::format("the error {} from {}", cite(error.text), current_call);
  return handle;
}

TRITONSERVER_Error* Host::new_error(const Status& status) {
  if (status.ok()) return nullptr;
  const auto code =
      std::find(kCodes.begin() + TRITONSERVER_ERROR_INTERNAL, kCodes.end(), status.code()) - kCodes.begin();
  return new_error(static_cast<TRITONSERVER_Error_Code>(code), status.message());
}

Status Host::enter(std::string_view name, const std::function<TRITONSERVER_Error*()>& function) {
  std::unique_lock lock(mutex);
  emit({HostEvent::Kind::kEnter, std::string(name)});
  lock.unlock();
  // Triton does not survive an exception either.
  TRITONSERVER_Error* returned = nullptr;
  try {
    returned = function();
  } catch (...) {
    // Unlike noexcept, this prints the exception even if the backend has another libstdc++ than the program.
    std::terminate();
  }
  lock.lock();
  emit({HostEvent::Kind::kLeave, std::string(name)});
  if (returned == nullptr) return {};
  const auto* error = handles.find<ErrorObject>(returned);
  if (error == nullptr)
    return breach("backend.live-handles",
                  fmt::format("{} returned an error that was deleted, or no error", name));
  Status status = error->status();
  handles.remove(*error);
  return status;
}

void Host::retire(GuardedBuffer buffer, std::string_view rule, std::string text) {
  constexpr std::size_t kMaxBytes = std::size_t{64} << 20;
  constexpr std::size_t kMaxBuffers = 1024;
  if (!buffer.poison().ok()) return;
  while (!retired_.empty() && (retired_bytes_ > kMaxBytes || retired_.size() >= kMaxBuffers))
    free_oldest_retired();
  retired_bytes_ += buffer.view().size;
  retired_.push_back({std::move(buffer), rule, std::move(text)});
}

void Host::free_oldest_retired() {
  const Retired& oldest = retired_.front();
  if (const Result<bool> intact = oldest.buffer.is_all_poison(); intact.ok() && !*intact)
    static_cast<void>(breach(oldest.rule, oldest.text));
  retired_bytes_ -= oldest.buffer.view().size;
  retired_.pop_front();
}

void Host::audit(const void* owner) {
  while (!retired_.empty()) free_oldest_retired();
  for (const auto& object : handles.remove_owned_by(owner)) {
    if (!object->leak_rule.empty())
      static_cast<void>(breach(object->leak_rule, object->description + " was never given back"));
  }
}

}  // namespace oipcheck::backends
