#include <deque>
#include <map>

#include "mocks/engine/batch_policy.h"
#include "mocks/engine/batcher.h"

namespace oipcheck::mocks {
namespace {

class DynamicBatcher final : public Batcher {
 public:
  // The default policy has room for no second request, and the first always goes.
  explicit DynamicBatcher(const backends::ModelSpec& model)
      : policy_(model.batching.value_or(backends::BatchPolicy())), spec_(model.queue) {}

  Status enqueue(Job& job) override {
    const std::uint64_t level =
        job.priority >= 1 && job.priority <= spec_.levels ? job.priority : spec_.default_level;
    const backends::QueuePolicy& policy = policy_of(level);
    std::deque<Job>& queue = queues_[{level, false}];
    const auto late = queues_.find({level, true});
    if (policy.max_requests > 0 &&
        queue.size() + (late == queues_.end() ? 0 : late->second.size()) >= policy.max_requests)
      return unavailable("the request exceeds the model's maximum queue size, {}", policy.max_requests);
    // With no default, a request's own timeout is ignored, as in Triton.
    const bool shortens =
        policy.request_may_shorten && job.timeout > backends::Duration(0) && job.timeout < policy.timeout;
    if (!shortens) job.timeout = policy.timeout;
    next_timeout_ = std::min(next_timeout_, deadline_of(job));
    queue.push_back(std::move(job));
    return {};
  }

  Dispatch next(Instant now, std::size_t /*instance*/) override {
    Dispatch dispatch;
    if (now >= next_timeout_) expire(now, dispatch.timed_out);
    std::vector<Candidate> candidates;
    for (const auto& [place, queue] : queues_) {
      for (auto job = queue.begin(); job != queue.end() && std::ssize(candidates) <= policy_.max_rows; ++job)
        candidates.push_back({job->rows, job->batch_key, job->arrival});
    }
    const BatchChoice choice = choose_batch(candidates, policy_, now);
    dispatch.batch = take(choice.count);
    if (choice.wake_at) dispatch.wake_at = std::min(*choice.wake_at, next_timeout_);
    return dispatch;
  }

  std::vector<Job> remove_cancelled() override {
    std::vector<Job> cancelled;
    for (auto& [place, queue] : queues_) {
      for (Job& job : std::exchange(queue, {})) {
        if (job.cancellation.stop_requested()) {
          cancelled.push_back(std::move(job));
        } else {
          queue.push_back(std::move(job));
        }
      }
    }
    forget_empty_levels();
    return cancelled;
  }

  std::vector<Job> drain() override { return take(SIZE_MAX); }

 private:
  // Places sort in the order in which their queues are served.
  struct Place {
    std::uint64_t level;
    bool late;

    auto operator<=>(const Place&) const = default;
  };

  const backends::QueuePolicy& policy_of(std::uint64_t level) const {
    const auto own = spec_.policy_by_level.find(level);
    return own == spec_.policy_by_level.end() ? spec_.default_policy : own->second;
  }

  void expire(Instant now, std::vector<Job>& rejected) {
    next_timeout_ = Instant::max();
    for (auto& [place, queue] : queues_) {
      if (place.late) continue;
      for (Job& job : std::exchange(queue, {})) {
        if (now < deadline_of(job)) {
          next_timeout_ = std::min(next_timeout_, deadline_of(job));
          queue.push_back(std::move(job));
        } else if (policy_of(place.level).delays_on_timeout) {
          queues_[{place.level, true}].push_back(std::move(job));
        } else {
          rejected.push_back(std::move(job));
        }
      }
    }
  }

  std::vector<Job> take(std::size_t count) {
    std::vector<Job> jobs;
    for (auto& [place, queue] : queues_) {
      for (; jobs.size() < count && !queue.empty(); queue.pop_front())
        jobs.push_back(std::move(queue.front()));
    }
    forget_empty_levels();
    return jobs;
  }

  // There may be 2^64 levels.
  void forget_empty_levels() {
    if (spec_.levels > 0) std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  }

  backends::BatchPolicy policy_;
  const backends::QueueSpec& spec_;
  std::map<Place, std::deque<Job>> queues_;
  Instant next_timeout_ = Instant::max();  // No job times out before this.
};

}  // namespace

std::unique_ptr<Batcher> make_dynamic_batcher(const backends::ModelSpec& model) {
  return std::make_unique<DynamicBatcher>(model);
}

}  // namespace oipcheck::mocks
