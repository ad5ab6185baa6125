#include "backends/cudart/races.h"

#include "backends/cudart/regions.h"

namespace oipcheck::backends::cudart {
namespace {

// Work runs when somebody waits for it, so all that is queued afterwards follows it. It can therefore race
// only with work that was already queued when it ran.
struct FinishedWork {
  Footprint footprint;
  std::function<std::string()> describe;
  std::vector<Point> unordered;  // It is not ordered with the work before these points.

  bool is_unordered_with(Point work) const {
    return std::ranges::any_of(
        unordered, [&](Point end) { return end.queue == work.queue && work.serial <= end.serial; });
  }
};

std::deque<FinishedWork>& finished_work() {
  static auto& all = *new std::deque<FinishedWork>();
  return all;
}

}  // namespace

void Footprint::add(std::uintptr_t address, std::size_t size_bytes, bool writes) {
  Ranges& ranges = writes ? writes_ : reads_;
  std::uintptr_t end = address + size_bytes;
  auto next = ranges.upper_bound(address);
  if (next != ranges.begin() && std::prev(next)->second >= address) {
    --next;
    if (next->second >= end) return;
    address = next->first;
  }
  for (; next != ranges.end() && next->first <= end; next = ranges.erase(next))
    end = std::max(end, next->second);
  ranges.emplace_hint(next, address, end);
}

std::optional<std::uintptr_t> Footprint::common_byte(const Ranges& first, const Ranges& second) {
  for (const auto& [start, end] : first) {
    const auto after = second.lower_bound(end);
    if (after != second.begin() && std::prev(after)->second > start)
      return std::max(start, std::prev(after)->first);
  }
  return std::nullopt;
}

std::optional<std::uintptr_t> Footprint::conflict_with(const Footprint& other) const {
  if (const auto byte = common_byte(writes_, other.writes_)) return byte;
  if (const auto byte = common_byte(writes_, other.reads_)) return byte;
  return common_byte(reads_, other.writes_);
}

bool may_race(SimulatedQueues::QueueId queue) {
  const SimulatedQueues& queues = runtime().gpus->queues;
  std::erase_if(finished_work(), [&](const FinishedWork& work) {
    return std::ranges::all_of(work.unordered, [&](Point end) { return queues.has_passed(end); });
  });
  return !finished_work().empty() || !queues.unordered_with(queues.running_on(queue)).empty();
}

void check_races(SimulatedQueues::QueueId queue, Footprint footprint, std::function<std::string()> describe) {
  // A stream that nobody ever waits for is not to make this grow without end.
  constexpr std::size_t kMaxKept = 256;
  const Point own = runtime().gpus->queues.running_on(queue);
  for (const FinishedWork& earlier : finished_work()) {
    const auto byte =
        earlier.is_unordered_with(own) ? footprint.conflict_with(earlier.footprint) : std::nullopt;
    if (!byte) continue;
    const std::optional<Region> region =
        find_region(reinterpret_cast<const void*>(*byte));  // NOLINT(performance-no-int-to-ptr)
    const std::string text =
        fmt::format("two streams race on {}\none runs {}\nthe other runs {}",
                    region ? region->title() : "pageable memory", earlier.describe(), describe());
    runtime().report(CudaMisuse::kRace, text, Error::kSuccess);
    break;
  }
  std::vector<Point> unordered = runtime().gpus->queues.unordered_with(own);
  if (unordered.empty()) return;
  if (finished_work().size() == kMaxKept) finished_work().pop_front();
  finished_work().push_back({std::move(footprint), std::move(describe), std::move(unordered)});
}

}  // namespace oipcheck::backends::cudart
