// Triton's sequence batcher. A sequence holds one of the model's slots from its start to its end, or waits
// for one in the backlog. Each slot belongs to an instance, whose batch takes at most one request from each.
#include <list>
#include <map>
#include <set>

#include "backends/tensor/text.h"
#include "mocks/engine/batch_policy.h"
#include "mocks/engine/batcher.h"

namespace oipcheck::mocks {
namespace {

class SequenceBatcher final : public Batcher {
 public:
  SequenceBatcher(const backends::ModelSpec& model, const EngineLimits& limits)
      : model_(model),
        spec_(model.sequence.value()),
        policy_(model.batching.value()),
        max_sequences_(limits.live_sequences),
        instances_(model.instances.size()) {}

  Status enqueue(Job& job) override {
    const Instant now = job.arrival;
    turn_over(now);
    const SequenceStep& step = job.step;
    OIP_ASSIGN(Sequence* const found, find_or_start(step));
    Sequence& sequence = *found;
    unlist(sequence);
    if (step.start) sequence.state = std::make_shared<SequenceState>();
    if (step.end) close(sequence);
    job.state = sequence.state;
    sequence.last_active = now;
    sequence.backlog_deadline = std::min(sequence.backlog_deadline, deadline_of(job));
    sequence.queue.push_back({next_ticket_++, std::move(job)});
    relist(sequence);
    turn_over(now);
    return {};
  }

  Dispatch next(Instant now, std::size_t instance) override {
    Dispatch dispatch;
    // A request's timeout counts only in the backlog, and takes its whole sequence with it.
    while (!backlog_by_deadline_.empty() && now >= backlog_by_deadline_.begin()->first)
      abandon(sequences_.at(backlog_by_deadline_.begin()->second), dispatch.timed_out);
    turn_over(now);

    // One more than a batch can hold tells the policy that the batch cannot grow.
    std::vector<Sequence*> oldest;
    std::list<std::string> keys;
    std::vector<Candidate> candidates;
    for (const auto& [ticket, sequence] : instances_[instance].ready) {
      if (std::ssize(candidates) > policy_.max_rows) break;
      const Job& job = sequence->queue.front().job;
      oldest.push_back(sequence);
      candidates.push_back({job.rows, keys.emplace_back(key_with_state(job)), job.arrival});
    }

    const BatchChoice choice = choose_batch(candidates, policy_, now);
    for (Sequence* sequence : std::span(oldest).first(choice.count)) {
      unlist(*sequence);
      dispatch.batch.push_back(std::move(sequence->queue.front().job));
      sequence->queue.pop_front();
      // It is not idle between its iterations, however long those take.
      if (dispatch.batch.back().step.ends_when_answered) sequence->last_active = now + backends::kMaxDuration;
      relist(*sequence);
    }
    if (choice.count == 0) dispatch.wake_at = earlier_of_expiry_and(choice.wake_at);
    return dispatch;
  }

  // As in Triton, a cancelled request ends its whole sequence, since the later steps would miss its state.
  std::vector<Job> remove_cancelled() override {
    std::vector<Job> jobs;
    const auto is_cancelled = [](const Waiting& waiting) {
      return waiting.job.cancellation.stop_requested();
    };
    for (Sequence* sequence : sequences_with_jobs()) {
      if (std::ranges::any_of(sequence->queue, is_cancelled)) abandon(*sequence, jobs);
    }
    return jobs;
  }

  std::vector<Job> drain() override {
    std::vector<Job> jobs;
    while (!sequences_.empty()) abandon(sequences_.begin()->second, jobs);
    return jobs;
  }

  void close_sequences() override {
    while (!open_.empty()) end(*open_.begin()->second);
  }

  void close_sequence(const Parameter& sequence_id) override {
    if (const auto found = open_.find(sequence_id); found != open_.end()) end(*found->second);
  }

  std::shared_ptr<SequenceState> state_of(const Parameter& sequence_id, Instant now) override {
    turn_over(now);
    const auto found = open_.find(sequence_id);
    if (found == open_.end()) return nullptr;
    return found->second->state;
  }

 private:
  // Jobs and sequences take these as they arrive, which orders those that share an instant.
  using Ticket = std::uint64_t;

  struct Waiting {
    Ticket ticket;
    Job job;
  };

  struct Sequence {
    Ticket ticket;
    Parameter id;
    std::optional<std::size_t> instance;  // It has none while it waits for a slot.
    bool closed = false;                  // It takes no more requests, and its id is free for a new sequence.
    Instant last_active{0};
    Instant backlog_deadline = Instant::max();
    std::shared_ptr<SequenceState> state;
    std::list<Waiting> queue;
  };

  struct Instance {
    std::size_t sequence_count = 0;
    std::map<Ticket, Sequence*> ready;  // These have a job, whose ticket is the key.
  };

  Result<Sequence*> find_or_start(const SequenceStep& step) {
    if (const auto found = open_.find(step.id); found != open_.end()) return found->second;
    if (!step.start) {
      return invalid_argument(
          "sequence {} is not open (it never started, has ended or was idle too long), so the request "
          "needs {}",
          describe(step.id), kSequenceStart);
    }
    if (sequences_.size() >= max_sequences_)
      return unavailable("the model already has the limit of {} live sequences", max_sequences_);
    const Ticket ticket = next_ticket_++;
    Sequence* const sequence = &sequences_.emplace(ticket, Sequence{ticket, step.id}).first->second;
    open_[step.id] = sequence;
    return sequence;
  }

  // A sequence is listed under its present times and tickets, so every change to it lies between these two.
  void unlist(const Sequence& sequence) {
    if (!sequence.instance) {
      backlog_.erase(sequence.ticket);
      backlog_by_deadline_.erase({sequence.backlog_deadline, sequence.ticket});
    } else if (sequence.queue.empty()) {
      idle_.erase({sequence.last_active, sequence.ticket});
    } else {
      instances_[*sequence.instance].ready.erase(sequence.queue.front().ticket);
    }
  }

  // A sequence that is closed and has no job left is destroyed.
  void relist(Sequence& sequence) {
    const Ticket ticket = sequence.ticket;
    if (sequence.closed && sequence.queue.empty()) {
      if (sequence.instance) --instances_[*sequence.instance].sequence_count;
      sequences_.erase(ticket);
    } else if (!sequence.instance) {
      backlog_.insert(ticket);
      backlog_by_deadline_.insert({sequence.backlog_deadline, ticket});
    } else if (sequence.queue.empty()) {
      idle_.insert({sequence.last_active, ticket});
    } else {
      instances_[*sequence.instance].ready[sequence.queue.front().ticket] = &sequence;
    }
  }

  void close(Sequence& sequence) {
    if (!sequence.closed) open_.erase(sequence.id);
    sequence.closed = true;
  }

  // Its waiting jobs still run.
  void end(Sequence& sequence) {
    unlist(sequence);
    close(sequence);
    relist(sequence);
  }

  // Ends it, and moves its waiting jobs to `jobs`.
  void abandon(Sequence& sequence, std::vector<Job>& jobs) {
    unlist(sequence);
    close(sequence);
    for (Waiting& waiting : sequence.queue) jobs.push_back(std::move(waiting.job));
    sequence.queue.clear();
    relist(sequence);
  }

  std::vector<Sequence*> sequences_with_jobs() {
    std::vector<Sequence*> found;
    for (const Instance& instance : instances_) {
      for (const auto& [ticket, sequence] : instance.ready) found.push_back(sequence);
    }
    found.reserve(found.size() + backlog_.size());
    for (const Ticket ticket : backlog_) found.push_back(&sequences_.at(ticket));
    return found;
  }

  // Ends the sequences that have been idle too long, and gives the free slots to the backlog.
  void turn_over(Instant now) {
    while (!idle_.empty() && now >= idle_.begin()->first + spec_.max_idle)
      end(sequences_.at(idle_.begin()->second));
    while (!backlog_.empty() && sequences_.size() - backlog_.size() < spec_.slots) {
      Sequence& sequence = sequences_.at(*backlog_.begin());
      unlist(sequence);
      // As in Triton, sequences spread over the instances.
      const auto emptiest = std::ranges::min_element(instances_, {}, &Instance::sequence_count);
      ++emptiest->sequence_count;
      sequence.instance = emptiest - instances_.begin();
      // Time in the backlog is not the client's idleness.
      sequence.last_active = now;
      relist(sequence);
    }
  }

  // An expiry is worth waking for only if the backlog is waiting for the slot.
  std::optional<Instant> earlier_of_expiry_and(std::optional<Instant> deadline) const {
    if (backlog_.empty()) return deadline;
    Instant earliest = std::min(deadline.value_or(Instant::max()), backlog_by_deadline_.begin()->first);
    if (!idle_.empty()) earliest = std::min(earliest, idle_.begin()->first + spec_.max_idle);
    return earliest;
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

  const backends::ModelSpec& model_;
  const backends::SequenceSpec& spec_;
  const backends::BatchPolicy& policy_;
  std::size_t max_sequences_;
  Ticket next_ticket_ = 0;
  std::map<Ticket, Sequence> sequences_;
  std::map<Parameter, Sequence*> open_;

  // Each sequence is ready, idle or in the backlog. These keep each kind in the order in which it is needed,
  // so that no request costs a pass over all sequences.
  std::vector<Instance> instances_;
  std::set<std::pair<Instant, Ticket>> idle_;  // They have a slot and no job, since that time.
  std::set<Ticket> backlog_;
  std::set<std::pair<Instant, Ticket>> backlog_by_deadline_;
};

}  // namespace

std::unique_ptr<Batcher> make_sequence_batcher(const backends::ModelSpec& model, const EngineLimits& limits) {
  return std::make_unique<SequenceBatcher>(model, limits);
}

}  // namespace oipcheck::mocks
