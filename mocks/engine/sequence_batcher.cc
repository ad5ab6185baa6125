#include <algorithm>
#include <list>
#include <map>

#include "backends/tensor/text.h"
#include "mocks/engine/batch_policy.h"
#include "mocks/engine/batcher.h"

namespace oipcheck {
namespace {

class SequenceBatcher final : public Batcher {
 public:
  SequenceBatcher(const ModelSpec& model, const EngineLimits& limits)
      : model_(model),
        spec_(model.sequence.value()),
        policy_(model.batching.value()),
        max_sequences_(limits.live_sequences) {}

  Status enqueue(Job& job) override {
    turn_over(job.arrival);
    const SequenceStep& step = job.step;
    if (!open_.contains(step.id)) {
      if (!step.start) {
        return invalid_argument(
            "sequence {} is not open (it never started, has ended or was idle too long), so the request "
            "needs {}",
            describe(step.id), kSequenceStart);
      }
      if (slotted_.size() + backlog_.size() >= max_sequences_)
        return unavailable("the model already has the limit of {} live sequences", max_sequences_);
      open_[step.id] = &backlog_.emplace_back(Sequence{.id = step.id});
    }
    Sequence& sequence = *open_[step.id];
    if (step.start) sequence.state = std::make_shared<SequenceState>();
    if (step.end) close(sequence);
    job.state = sequence.state;
    sequence.last_active = job.arrival;
    sequence.backlog_deadline = std::min(sequence.backlog_deadline, deadline_of(job));
    sequence.queue.push_back({next_ticket_++, std::move(job)});
    turn_over(sequence.last_active);
    return {};
  }

  Dispatch next(Instant now) override {
    Dispatch dispatch{.timed_out = give_up_on_backlog(now)};
    turn_over(now);
    std::vector<Sequence*> ready;
    for (Sequence& sequence : slotted_) {
      if (!sequence.queue.empty()) ready.push_back(&sequence);
    }
    std::ranges::sort(ready, {}, [](const Sequence* sequence) { return sequence->queue.front().ticket; });
    std::list<std::string> keys;
    std::vector<Candidate> candidates;
    for (const Sequence* sequence : ready) {
      const Job& job = sequence->queue.front().job;
      candidates.push_back({job.rows, keys.emplace_back(key_with_state(job)), job.arrival});
    }

    const BatchChoice choice = choose_batch(candidates, policy_, now);
    for (Sequence* sequence : std::span(ready).first(choice.count)) {
      dispatch.batch.push_back(std::move(sequence->queue.front().job));
      sequence->queue.pop_front();
    }
    if (choice.count == 0) dispatch.wake_at = earlier_of_expiry_and(choice.wake_at);
    return dispatch;
  }

  std::vector<Job> drain() override {
    std::vector<Job> jobs;
    slotted_.splice(slotted_.end(), backlog_);
    for (Sequence& sequence : slotted_) {
      for (Waiting& waiting : sequence.queue) jobs.push_back(std::move(waiting.job));
    }
    open_.clear();
    slotted_.clear();
    return jobs;
  }

  void close_sequences() override {
    while (!open_.empty()) close(*open_.begin()->second);
  }

  std::shared_ptr<SequenceState> state_of(const Parameter& sequence_id, Instant now) override {
    turn_over(now);
    const auto found = open_.find(sequence_id);
    return found == open_.end() ? nullptr : found->second->state;
  }

 private:
  struct Waiting {
    std::uint64_t ticket;  // Orders arrivals that share an instant.
    Job job;
  };

  struct Sequence {
    Parameter id;
    bool closed = false;  // Takes no more requests; its id is free for a new sequence.
    Instant last_active{0};
    Instant backlog_deadline = Instant::max();
    std::shared_ptr<SequenceState> state;
    std::list<Waiting> queue;
  };

  void close(Sequence& sequence) {
    if (!std::exchange(sequence.closed, true)) open_.erase(sequence.id);
  }

  // A request's timeout counts only in the backlog, and takes its whole sequence with it.
  std::vector<Job> give_up_on_backlog(Instant now) {
    std::vector<Job> jobs;
    backlog_.remove_if([&](Sequence& sequence) {
      if (now < sequence.backlog_deadline) return false;
      close(sequence);
      for (Waiting& waiting : sequence.queue) jobs.push_back(std::move(waiting.job));
      return true;
    });
    return jobs;
  }

  // Frees the slots of finished and idle sequences, and gives them to the backlog.
  void turn_over(Instant now) {
    for (Sequence& sequence : slotted_) {
      if (sequence.queue.empty() && now >= sequence.last_active + spec_.max_idle) close(sequence);
    }
    slotted_.remove_if([](const Sequence& sequence) { return sequence.closed && sequence.queue.empty(); });
    while (slotted_.size() < spec_.slots && !backlog_.empty()) {
      // Time in the backlog is not the client's idleness.
      backlog_.front().last_active = now;
      slotted_.splice(slotted_.end(), backlog_, backlog_.begin());
    }
  }

  // An expiry is worth waking for only if the backlog is waiting for the slot.
  std::optional<Instant> earlier_of_expiry_and(std::optional<Instant> deadline) const {
    if (backlog_.empty()) return deadline;
    for (const Sequence& sequence : slotted_) {
      if (sequence.queue.empty())
        deadline = std::min(deadline.value_or(Instant::max()), sequence.last_active + spec_.max_idle);
    }
    const Instant timeout =
        std::ranges::min_element(backlog_, {}, &Sequence::backlog_deadline)->backlog_deadline;
    return std::min(deadline.value_or(timeout), timeout);
  }

  // States are joined like inputs, so their shapes must agree too.
  std::string key_with_state(const Job& job) const {
    std::string key = job.batch_key;
    const SequenceState::Snapshot tensors = job.state->get();
    for (std::size_t i = 0; i < spec_.states.size(); ++i) {
      key += format_shape(tensors ? (*tensors)[i].shape : model_.full_shape(spec_.states[i].initial_dims, 1));
    }
    return key;
  }

  const ModelSpec& model_;
  const SequenceSpec& spec_;
  const BatchPolicy& policy_;
  std::size_t max_sequences_;
  std::list<Sequence> slotted_;
  std::list<Sequence> backlog_;
  std::map<Parameter, Sequence*> open_;
  std::uint64_t next_ticket_ = 0;
};

}  // namespace

std::unique_ptr<Batcher> make_sequence_batcher(const ModelSpec& model, const EngineLimits& limits) {
  return std::make_unique<SequenceBatcher>(model, limits);
}

}  // namespace oipcheck
