#include <deque>

#include "mocks/engine/batch_policy.h"
#include "mocks/engine/batcher.h"

namespace oipcheck {
namespace {

class DynamicBatcher final : public Batcher {
 public:
  explicit DynamicBatcher(BatchPolicy policy) : policy_(std::move(policy)) {}

  Status enqueue(Job& job) override {
    queue_.push_back(std::move(job));
    return {};
  }

  Dispatch next(Instant now) override {
    std::vector<Candidate> candidates;
    for (const Job& job : queue_) {
      if (std::cmp_greater(candidates.size(), policy_.max_rows)) break;
      candidates.push_back({job.rows, job.batch_key, job.arrival});
    }
    const BatchChoice choice = choose_batch(candidates, policy_, now);
    return {take(choice.count), choice.wake_at};
  }

  std::vector<Job> drain() override { return take(queue_.size()); }

 private:
  std::vector<Job> take(std::size_t count) {
    std::vector<Job> jobs;
    for (; jobs.size() < count; queue_.pop_front()) jobs.push_back(std::move(queue_.front()));
    return jobs;
  }

  BatchPolicy policy_;
  std::deque<Job> queue_;
};

}  // namespace

std::unique_ptr<Batcher> make_dynamic_batcher(const ModelSpec& model) {
  // The default policy has room for no second request, and the first always goes.
  return std::make_unique<DynamicBatcher>(model.batching.value_or(BatchPolicy()));
}

}  // namespace oipcheck
