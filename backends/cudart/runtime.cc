#include "backends/cudart/runtime.h"

#include <iostream>

namespace oipcheck::backends::cudart {
namespace {

constexpr std::size_t kMaxKeptReports = 100;

Error error_to_inject(std::string_view name) {
  std::unique_lock lock(runtime().mutex);
  CudaListener* const listener = runtime().listener;
  lock.unlock();
  return listener == nullptr ? Error::kSuccess : static_cast<Error>(listener->on_call(name));
}

}  // namespace

// It is never destroyed, since a program's threads and static objects may call CUDA as the process ends.
Runtime& runtime() {
  static Runtime& only = *new Runtime();
  return only;
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

Error Runtime::report(CudaMisuse misuse, std::string text, Error error) {
  reports_.push_back({misuse, std::move(text)});
  return error;
}

Error Runtime::refuse(std::string_view cause, std::string_view remedy) {
  refusals_.push_back(fmt::format("{}; {}", cause, remedy));
  return Error::kNotSupported;
}

void Runtime::deliver_reports() {
  std::unique_lock lock(mutex);
  const std::vector<CudaReport> reports = std::exchange(reports_, {});
  std::vector<std::string> refusals = std::exchange(refusals_, {});
  if (CudaListener* const told = listener) {
    lock.unlock();
    for (const CudaReport& each : reports) told->on_misuse(each);
    for (const std::string& text : refusals) told->on_unsupported(text);
    return;
  }
  std::vector<std::string> texts = std::move(refusals);
  for (const CudaReport& each : reports) texts.push_back(each.text);
  for (std::string& text : texts) {
    std::cerr << "oipcheck's CUDA stand-in: " + text + '\n';
    if (kept_reports.size() < kMaxKeptReports) kept_reports.push_back(std::move(text));
  }
}

void Runtime::wait(Point point) {
  mutex.unlock();
  gpus->queues.run_until(point);
  mutex.lock();
}

Error api_call_regardless(std::string_view name, const std::function<Error(bool fails)>& body) {
  ThreadState& thread = this_thread();
  thread.call = name;
  if (thread.is_in_host_function) {
    std::unique_lock lock(runtime().mutex);
    const Error error = runtime().report(CudaMisuse::kInvalidCall,
                                         "a host function called " + here().describe(), Error::kNotPermitted);
    lock.unlock();
    runtime().deliver_reports();
    return error;
  }
  Error error = error_to_inject(name);
  std::unique_lock lock(runtime().mutex);
  const Error own = body(error != Error::kSuccess || runtime().sticky_error != Error::kSuccess);
  if (error == Error::kSuccess) error = own;
  if (runtime().sticky_error != Error::kSuccess) error = runtime().sticky_error;
  lock.unlock();
  runtime().deliver_reports();
  if (error != Error::kSuccess && error != Error::kNotReady) thread.last_error = error;
  return error;
}

Error api_call(std::string_view name, const std::function<Error()>& body) {
  return api_call_regardless(name, [&](bool fails) { return fails ? Error::kSuccess : body(); });
}

}  // namespace oipcheck::backends::cudart
