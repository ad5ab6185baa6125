#include "harness/backends/archive.h"

namespace oipcheck {
namespace {

// Each names every member, so none that is added later can be forgotten.
auto members_of(WorkerJob& value) {
  auto& [a, b, c] = value;
  return std::tie(a, b, c);
}
auto members_of(HostEvent& value) {
  auto& [a, b, c, d] = value;
  return std::tie(a, b, c, d);
}
auto members_of(CaseResult& value) {
  auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = value;
  return std::tie(a, b, c, d, e, f, g, h, i, j, k, l, m);
}
auto members_of(Finding& value) {
  auto& [a, b, c, d, e, f] = value;
  return std::tie(a, b, c, d, e, f);
}
auto members_of(ElementDifference& value) {
  auto& [a, b, c] = value;
  return std::tie(a, b, c);
}
auto members_of(Evidence& value) {
  auto& [a, b, c, d] = value;
  return std::tie(a, b, c, d);
}
auto members_of(Sent& value) {
  auto& [a, b, c, d] = value;
  return std::tie(a, b, c, d);
}
auto members_of(Tensor& value) {
  auto& [a, b, c, d, e, f] = value;
  return std::tie(a, b, c, d, e, f);
}
auto members_of(PerPath<DeviceLog>& value) {
  auto& [a, b] = value;
  return std::tie(a, b);
}
auto members_of(DeviceLog& value) {
  auto& [a, b, c] = value;
  return std::tie(a, b, c);
}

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
      std::apply([this](auto&... members) { (pass(members), ...); }, members_of(value));
    } else if constexpr (kReads) {
      value = load<T>(take(sizeof value));
    } else {
      store(value, bytes);
    }
  }

  void pass(const Rule*& rule) {
    std::string id(rule == nullptr ? "" : rule->id);
    pass(id);
    rule = find_rule(id);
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
    std::visit([this](auto& held) { pass(held); }, value);
  }

  void pass(std::set<std::string>& items) { pass_as<std::string>(items); }
  void pass(Parameters& items) { pass_as<std::pair<std::string, Parameter>>(items); }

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

}  // namespace oipcheck
