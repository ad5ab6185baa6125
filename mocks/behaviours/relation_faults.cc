// Faults that show only in how one answer relates to others: to earlier ones, to those of a sequence's other
// steps, and to those of other rows and callers.
#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "backends/tensor/extensions.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

// Some state of a fault, with the lock that its hooks take.
template <typename T>
struct Shared {
  std::mutex mutex;
  T value;
};

std::optional<Parameter> sequence_id_of(const InferRequest& request) {
  const auto id = request.parameters.find(kSequenceId);
  if (id == request.parameters.end()) return std::nullopt;
  return id->second;
}

bool is_set(const InferRequest& request, std::string_view flag) {
  const Result<bool> value = flag_parameter(request.parameters, flag);
  return value.ok() && *value;
}

// Null unless the response's first output is INT32 and has an element.
Tensor* first_integers(Result<InferResponse>& response) {
  if (!response.ok() || response->outputs.empty()) return nullptr;
  Tensor& output = response->outputs.front();
  return output.datatype == DataType::kInt32 && !output.bytes.empty() ? &output : nullptr;
}

Behaviour stale_buffer() {
  const auto buffer = std::make_shared<Shared<std::string>>();
  return {.name = "infer.no-history",
          .description = "An INT32 output ends in an element of the one before, if that was longer.",
          .response = [buffer](Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
            Tensor* output = first_integers(response);
            if (output == nullptr || sequence_id_of(request)) return;
            const std::scoped_lock lock(buffer->mutex);
            const std::string before = std::exchange(buffer->value, output->bytes);
            const std::size_t size = output->bytes.size();
            if (before.size() > size) output->bytes.replace(size - 4, 4, before, size, 4);
          }};
}

Behaviour keeps_slots() {
  constexpr int kSlots = 16;
  const auto started = std::make_shared<std::atomic<int>>(0);
  return {.name = "sequence.slots-return",
          .description = "Once 16 sequences have started, no other can, even if they have ended.",
          .request = refuse_if(
              [started](const InferRequest& request, Wire /*wire*/) {
                return is_set(request, kSequenceStart) && ++*started > kSlots;
              },
              "no slot is free")};
}

Behaviour remembers_ids() {
  const auto ended = std::make_shared<Shared<std::set<Parameter>>>();
  return {.name = "sequence.fresh-start",
          .description = "On the id of a sequence that has ended, an INT32 output is off by one.",
          .response = [ended](Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
            const std::optional<Parameter> id = sequence_id_of(request);
            Tensor* output = first_integers(response);
            if (!id || output == nullptr) return;
            const std::scoped_lock lock(ended->mutex);
            if (ended->value.contains(*id)) output->bytes[0] ^= 1;
            if (is_set(request, kSequenceEnd)) ended->value.insert(*id);
          }};
}

decltype(Behaviour::request) each_integer_id(std::int64_t (*change)(std::int64_t)) {
  return [change](InferRequest& request, Wire /*wire*/) {
    const auto id = request.parameters.find(kSequenceId);
    if (id == request.parameters.end()) return Status();
    if (auto* number = std::get_if<std::int64_t>(&id->second); number != nullptr && *number != 0)
      *number = change(*number);
    return Status();
  };
}

Behaviour starts_by_itself() {
  const auto open = std::make_shared<Shared<std::set<Parameter>>>();
  return {.name = "sequence.ended",
          .description = "A step on an id that is not open starts a sequence.",
          .request = [open](InferRequest& request, Wire /*wire*/) {
            const std::optional<Parameter> id = sequence_id_of(request);
            if (!id) return Status();
            const std::scoped_lock lock(open->mutex);
            if (open->value.insert(*id).second) request.parameters[std::string(kSequenceStart)] = true;
            if (is_set(request, kSequenceEnd)) open->value.erase(*id);
            return Status();
          }};
}

void repeat_the_first_row(InferResponse& response) {
  constexpr std::int64_t kRowsThatWork = 7;
  for (Tensor& output : response.outputs) {
    if (output.shape.size() < 2 || output.shape[0] <= kRowsThatWork || output.datatype == DataType::kBytes)
      continue;
    const std::size_t row_bytes = output.bytes.size() / output.shape[0];
    output.bytes.replace(kRowsThatWork * row_bytes, row_bytes, output.bytes.substr(0, row_bytes));
  }
}

// Which requests with ids have been under way at the same time, as if they had shared a batch.
class Batches {
 public:
  struct Member {
    Shape row_shape;
    std::vector<RequestedOutput> outputs;
    std::vector<std::shared_ptr<const Member>> others;  // These have none of their own.
    bool has_seen_a_failure = false;
  };

  void arrive(const InferRequest& request) {
    if (request.id.empty() || request.inputs.empty() || request.inputs.front().shape.empty()) return;
    const Shape& shape = request.inputs.front().shape;
    Member member{{shape.begin() + 1, shape.end()}, request.outputs};
    const auto as_others_see_it = std::make_shared<const Member>(member);
    const std::scoped_lock lock(mutex_);
    for (auto& [id, other] : under_way_) {
      other.others.push_back(as_others_see_it);
      member.others.push_back(std::make_shared<const Member>(Member{other.row_shape, other.outputs}));
    }
    under_way_[request.id] = std::move(member);
  }

  Member leave(const InferRequest& request, bool failed) {
    // A success stays for a moment, as it would in the queue of a batcher.
    if (!failed && !request.id.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(3));
    const std::scoped_lock lock(mutex_);
    auto own = under_way_.extract(request.id);
    for (auto& [id, other] : under_way_) other.has_seen_a_failure = other.has_seen_a_failure || failed;
    return own.empty() ? Member() : std::move(own.mapped());
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Member> under_way_;
};

Behaviour in_a_batch(Behaviour fault, void (*harm)(const Batches::Member&, Result<InferResponse>&)) {
  const auto batches = std::make_shared<Batches>();
  fault.request = [batches](const InferRequest& request, Wire /*wire*/) {
    batches->arrive(request);
    return Status();
  };
  fault.response = [batches, harm](Result<InferResponse>& response, const InferRequest& request,
                                   Wire /*wire*/) {
    const Batches::Member member = batches->leave(request, !response.ok());
    if (response.ok()) harm(member, response);
  };
  return fault;
}

void fail_beside_other_lengths(const Batches::Member& member, Result<InferResponse>& response) {
  for (const auto& other : member.others) {
    if (other->row_shape != member.row_shape) response = internal_error("the batch cannot be joined");
  }
}

void choose_as_another_has(const Batches::Member& member, Result<InferResponse>& response) {
  if (member.others.empty() || member.others.front()->outputs.empty()) return;
  std::erase_if(response->outputs, [&](const Tensor& output) {
    return find_named(member.others.front()->outputs, output.name) == nullptr;
  });
}

void fail_beside_a_failure(const Batches::Member& member, Result<InferResponse>& response) {
  if (member.has_seen_a_failure) response = internal_error("the batch has failed");
}

Behaviour breaks_down() {
  const auto broken = std::make_shared<Shared<std::set<Transport>>>();
  return {.name = "server.survives",
          .description = "Once a model has refused a request, every inference on that transport fails.",
          .response = [broken](Result<InferResponse>& response, const InferRequest& /*request*/, Wire wire) {
            const std::scoped_lock lock(broken->mutex);
            if (broken->value.contains(transport_of(wire))) response = internal_error("the worker has died");
            if (response.status().code() == Code::kInvalidArgument) broken->value.insert(transport_of(wire));
          }};
}

}  // namespace

Behaviours relation_faults() {
  return {
      stale_buffer(),
      keeps_slots(),
      remembers_ids(),
      {.name = "sequence.own-state",
       .description = "All sequences with integer ids share one state.",
       .request = each_integer_id([](std::int64_t /*id*/) { return std::int64_t{1}; })},
      {.name = "sequence.own-state:low-32-bits",
       .description = "Only the low 32 bits of a sequence's id count.",
       .request = each_integer_id([](std::int64_t id) { return id & std::int64_t{UINT32_MAX}; })},
      starts_by_itself(),
      {.name = "batch.rows",
       .description = "The eighth row of an output repeats the first.",
       .response = each_response(repeat_the_first_row)},
      in_a_batch(
          {"batch.unequal-lengths", "Requests with ids that overlap fail if their rows differ in length."},
          fail_beside_other_lengths),
      in_a_batch({"batch.own-outputs",
                  "Of requests with ids that overlap, each gets only outputs that another has named."},
                 choose_as_another_has),
      in_a_batch(
          {"batch.invalid-neighbour", "If one of the requests with ids that overlap fails, they all do."},
          fail_beside_a_failure),
      breaks_down(),
  };
}

}  // namespace oipcheck::mocks
