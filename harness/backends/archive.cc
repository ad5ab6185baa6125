#include "harness/backends/archive.h"

namespace oipcheck::harness {
namespace {

// It must name every member, so none that is added later can be forgotten.
#define OIP_MEMBERS(Type, ...)    \
  auto members_of(Type& value) {  \
    auto& [__VA_ARGS__] = value;  \
    return std::tie(__VA_ARGS__); \
  }

OIP_MEMBERS(WorkerJob, a, b, c)
OIP_MEMBERS(backends::HostEvent, a, b, c, d)
OIP_MEMBERS(CaseResult, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
OIP_MEMBERS(conformance::Finding, a, b, c, d, e, f, g, h, i)
OIP_MEMBERS(conformance::ElementDifference, a, b, c)
OIP_MEMBERS(conformance::Evidence, a, b, c, d)
OIP_MEMBERS(transport::Sent, a, b, c, d, e)
OIP_MEMBERS(Tensor, a, b, c, d, e, f)
OIP_MEMBERS(fixtures::PerPath<backends::DeviceLog>, a, b)
OIP_MEMBERS(backends::DeviceLog, a, b, c)

// A case's models cannot travel, so the other side takes all but the steps from its own. Of those, only what
// a probe sends and sees is needed: a fixture's own steps are there too.
auto members_of(fixtures::Case& scenario) { return std::tie(scenario.steps); }
auto members_of(fixtures::Step& step) { return std::tie(step.exchanges, step.faults.calls, step.streamed); }
auto members_of(fixtures::Exchange& any) {
  return std::tie(any.request, any.memory, any.expect, any.responses, any.seen);
}
auto members_of(fixtures::ExpectedReply& any) {
  return std::tie(any.outputs, any.any_of, any.error, any.rule);
}
auto members_of(backends::RequestMemory& memory) { return std::tie(memory.inputs.by_name); }
OIP_MEMBERS(backends::CallFault, a, b)
OIP_MEMBERS(fixtures::SeenReply, a, b, c, d, e)
OIP_MEMBERS(fixtures::ExpectedError, a, b)
OIP_MEMBERS(fixtures::ExpectedTensor, a, b, c, d)
OIP_MEMBERS(InferRequest, a, b, c, d, e, f)
OIP_MEMBERS(RequestedOutput, a, b)
OIP_MEMBERS(RawRest, a, b, c, d, e)
OIP_MEMBERS(RawGrpc, a, b, c)

template <typename A, typename B>
auto members_of(std::pair<A, B>& value) {
  return std::tie(value.first, value.second);
}

// Writes values to `bytes`, or reads them from it.
template <bool kReads>
struct Archive {
  std::conditional_t<kReads, std::string_view, std::string> bytes;

  template <typename T>
  void pass(T& value) {
    if constexpr (!std::is_trivially_copyable_v<T>) {
      std::apply([this](auto&... members) { (this->pass(members), ...); }, members_of(value));
    } else if constexpr (kReads) {
      value = load<T>(take(sizeof value));
    } else {
      store(value, bytes);
    }
  }

  void pass(const conformance::Rule*& rule) {
    std::string id(rule == nullptr ? "" : rule->id);
    pass(id);
    rule = conformance::find_rule(id);
  }

  void pass(std::string& text) {
    const std::size_t size = passed(text.size());
    if constexpr (kReads) text = take(size);
    if constexpr (!kReads) bytes += text;
  }

  template <typename T>
  void pass(std::vector<T>& items) {
    items.resize(passed(items.size()));
    for (T& item : items) pass(item);
  }

  template <typename T>
  void pass(std::optional<T>& value) {
    if (passed(value.has_value())) pass(value ? *value : value.emplace());
  }

  template <typename... T>
  void pass(std::variant<T...>& value) {
    if (const std::size_t index = passed(value.index()); kReads)
      value = std::array{std::variant<T...>(std::in_place_type<T>)...}.at(index);
    std::visit([this](auto& held) { this->pass(held); }, value);
  }

  void pass(std::set<std::string>& items) { pass_as<std::string>(items); }

  template <typename T>
  void pass(std::map<std::string, T, std::less<>>& items) {
    pass_as<std::pair<std::string, T>>(items);
  }

 private:
  template <typename Item, typename Container>
  void pass_as(Container& container) {
    std::vector<Item> items(container.begin(), container.end());
    pass(items);
    container = {items.begin(), items.end()};
  }

  template <typename T>
  T passed(T value) {
    pass(value);
    return value;
  }

  std::string_view take(std::size_t size) {
    if (size > bytes.size()) throw std::runtime_error("a worker's message is cut short");
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  }
};

template <typename T>
std::string packed(T& value) {
  Archive<false> archive;
  archive.pass(value);
  return std::move(archive.bytes);
}

template <typename T>
T unpacked(std::string_view bytes) {
  T value;
  Archive<true>{bytes}.pass(value);
  return value;
}

}  // namespace

std::string pack(WorkerJob job) { return packed(job); }
std::string pack(WorkerMessage message) { return packed(message); }
WorkerJob unpack_job(std::string_view bytes) { return unpacked<WorkerJob>(bytes); }
WorkerMessage unpack_message(std::string_view bytes) { return unpacked<WorkerMessage>(bytes); }

}  // namespace oipcheck::harness
