// That an answer does not depend on other requests.
#include <chrono>

#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {
namespace {

constexpr std::size_t kCallers = 8;
constexpr int kRounds = 6;
// For a model that is no echo. Noise that is rare enough to pass the last of these seldom reaches the one
// before.
constexpr int kRoundsOnSuspicion = 16;
constexpr int kCrossedRoundsNeeded = 3;
constexpr int kRoundsAlone = 64;

// Every other one has a single row, if the model has taken two, so that a batch is cut unevenly.
std::vector<InferRequest> distinct_requests(ProbeContext& probe) {
  const ModelUnderTest& tested = probe.model();
  const bool rows_vary =
      !tested.sample && std::ranges::all_of(tested.metadata.inputs, [](const TensorMetadata& input) {
        return !input.shape.empty() && input.shape[0] == kAnySize;
      });
  std::vector<InferRequest> requests(kCallers, probe.plain());
  for (std::size_t caller = 0; caller < kCallers; ++caller) {
    for (Tensor& input : requests[caller].inputs) {
      if (rows_vary && caller % 2 == 1) input.shape[0] = 1;
    }
    requests[caller] = with_seed(requests[caller], caller);
    requests[caller].id = fmt::format("caller-{}", caller);
  }
  return requests;
}

using Clock = std::chrono::steady_clock;

class Isolation {
 public:
  explicit Isolation(ProbeContext& probe) : probe_(probe), requests_(distinct_requests(probe)) {
    const Clock::time_point start = Clock::now();
    for (const InferRequest& request : requests_) alone_.push_back(send_alone(request));
    time_in_turn_ = Clock::now() - start;
  }

  void check_echo() {
    for (int round = 0; round < kRounds; ++round) send_together();
  }

  // A batch may change a model's arithmetic, and noise its answer. So only another caller's very answer
  // counts.
  void check_model() {
    find_steady_outputs();
    for (std::size_t i = 0; i < kCallers; ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (same_outputs(alone_[i], alone_[j]))
          probe_.skip("the model gives the same answer to different requests");
      }
    }
    int crossed_rounds = 0;
    for (int round = 0;
         round < (proof_ ? kRoundsOnSuspicion : kRounds) && crossed_rounds < kCrossedRoundsNeeded; ++round)
      crossed_rounds += find_crossing(send_together()) ? 1 : 0;
    if (!deviated_) return;
    if (crossed_rounds < kCrossedRoundsNeeded || !is_steady_alone())
      probe_.skip("the model's answers vary, but not so as to show callers crossed");
    probe_.fail(probe_.rule(), {.message = message_}, *proof_);
  }

 private:
  // Others, such as a time, would hide a crossing.
  void find_steady_outputs() {
    const auto ask_last_first = [&](unsigned turn) { return repeat_alone(kCallers - 1 - turn); };
    steady_ = outputs_that_repeat(output_names_of(alone_.front()), ask_last_first, kCallers);
    if (steady_.empty()) probe_.skip("the model is not deterministic");
  }

  bool same_outputs(const transport::Reply& first, const transport::Reply& second) const {
    return std::ranges::none_of(
        steady_, [&](const std::string& name) { return compare_named(first, second, name).has_value(); });
  }

  transport::Reply send_alone(const InferRequest& request) {
    return probe_.accept({.request = request, .optional_part = "other values", .if_refused = "infer.ok"});
  }

  // A server may shed load. Those replies stay refusals.
  std::vector<transport::Reply> send_together() {
    const Clock::time_point start = Clock::now();
    std::vector<transport::Reply> replies = probe_.send_together(requests_);
    if (std::ranges::count(replies, transport::Outcome::kTimeout, &transport::Reply::outcome) > 0 &&
        Clock::now() - start < 2 * time_in_turn_)
      probe_.skip("the model needs a longer --timeout for eight requests at once");
    for (std::size_t i = 0; i < kCallers; ++i) {
      if (!replies[i].turned_away())
        replies[i] =
            probe_.judge({.request = requests_[i], .if_changed = probe_.rule()}, std::move(replies[i]));
    }
    return replies;
  }

  bool find_crossing(const std::vector<transport::Reply>& replies) {
    for (std::size_t caller = 0; caller < kCallers; ++caller) {
      if (!replies[caller].succeeded() || same_outputs(alone_[caller], replies[caller])) continue;
      deviated_ = true;
      const auto owner = std::ranges::find_if(
          alone_, [&](const transport::Reply& other) { return same_outputs(other, replies[caller]); });
      if (owner == alone_.end()) continue;
      proof_ = replies[caller];
      message_ = fmt::format("sent together with {} others, caller-{} got the outputs of caller-{}",
                             kCallers - 1, caller, owner - alone_.begin());
      return true;
    }
    return false;
  }

  Repeat repeat_alone(std::size_t caller) { return {alone_[caller], send_alone(requests_[caller])}; }

  bool is_steady_alone() {
    // In a changing order, for a model that keeps something from one request for the next.
    const auto ask_in_turn = [&](unsigned turn) {
      return repeat_alone((turn * (1 + 2 * (turn / kCallers))) % kCallers);
    };
    return outputs_that_repeat(steady_, ask_in_turn, kRoundsAlone * kCallers) == steady_;
  }

  ProbeContext& probe_;
  std::vector<InferRequest> requests_;
  std::vector<transport::Reply> alone_;
  Clock::duration time_in_turn_;
  NameSet steady_;
  bool deviated_ = false;
  std::optional<transport::Reply> proof_;
  std::string message_;
};

void isolated(ProbeContext& probe) {
  constexpr std::size_t kMaxReplyMebibytes = 16;
  const auto& forms = probe.model().forms;
  if (forms.contains(probe.wire()) && forms.at(probe.wire()).reply.body.size() > kMaxReplyMebibytes << 20)
    probe.skip(fmt::format("replies of over {} MiB are not asked for eight at a time", kMaxReplyMebibytes));
  probe.model().echo ? Isolation(probe).check_echo() : Isolation(probe).check_model();
}

}  // namespace

void add_isolation_probes(Probes& probes) {
  probes.push_back({"infer.isolated", "eight-callers", transport::kEveryForm, isolated});
}

}  // namespace oipcheck::conformance
