#include "conformance/conversation/conversation.h"

#include <list>

#include "conformance/checks/evidence.h"
#include "conformance/conversation/joined_reply.h"
#include "conformance/conversation/lent_region.h"
#include "transport/endpoint/collect.h"
#include "transport/wrappers/giving_up.h"

namespace oipcheck::conformance {
namespace {

using Stopwatch = std::chrono::steady_clock;

backends::Duration time_since(Stopwatch::time_point start) {
  return std::chrono::ceil<backends::Duration>(Stopwatch::now() - start);
}

transport::SendOptions options_for(const fixtures::Exchange& exchange, transport::SendOptions options) {
  const fixtures::ExpectedReply& expected = exchange.expect;
  options.json_layout = exchange.json_layout;
  // A step that expects a redirect wants to see it.
  options.follows_redirects = !expected.any_alternative(
      [](const fixtures::ExpectedReply& one) { return one.status >= 300 && one.status < 400; });
  // A request that may be turned away is not sent again. Nor, on the server's word alone, is one that may
  // fail.
  if (expects_to_be_turned_away(expected) ||
      (options.patience == transport::Patience::kIfTold && expected.allows_failure()))
    options.patience = transport::Patience::kNone;
  return options;
}

// Moves the tensors of each request through a region of its own.
class ThroughSharedMemory final : public transport::EndpointWrapper {
 public:
  ThroughSharedMemory(transport::Endpoint& inner, fixtures::SharedMemoryUse use)
      : transport::EndpointWrapper(inner), use_(std::move(use)) {}

  transport::Reply send(const Request& request, const transport::SendOptions& options) override {
    const auto send_one = [&](const Request& any) { return transport::EndpointWrapper::send(any, options); };
    auto sent = send_through_shared_memory(send_one, transport_of(options.wire),
                                           std::get<InferRequest>(request), use_);
    if (!sent.ok()) throw std::runtime_error(sent.status().message());
    return std::move(sent->reply);
  }

 private:
  fixtures::SharedMemoryUse use_;
};

// Then the reply is that of the registration, and the request itself was never sent.
bool got_no_region(const fixtures::Exchange& exchange, const transport::Reply& reply) {
  return exchange.shared_memory && !reply.asked.inference;
}

void use_simulated_times(std::span<const fixtures::Exchange> exchanges, StepRecord& record) {
  const auto& by_id = record.engine->response_times;
  record.times.assign(exchanges.size(), record.engine->waited);
  for (std::size_t i = 0; i < exchanges.size(); ++i) {
    const auto* request = std::get_if<InferRequest>(&exchanges[i].request);
    const auto times = request == nullptr ? by_id.begin() : by_id.find(request->id);
    // A fault may have added responses, and a refusal has taken no time.
    for (std::size_t turn = 0; transport::Reply & reply : record.stream->by_request[i]) {
      const bool has_run = times != by_id.end() && !times->second.empty();
      reply.arrival =
          has_run ? times->second[std::min(turn++, times->second.size() - 1)] : backends::Duration(0);
    }
  }
}

}  // namespace

bool expects_to_be_turned_away(const fixtures::ExpectedReply& expected) {
  // The first two are gRPC's RESOURCE_EXHAUSTED and UNAVAILABLE.
  static constexpr std::array kStatuses{8, 14, 413, 429, 503};
  return expected.any_alternative([](const fixtures::ExpectedReply& one) {
    return (one.error && one.error->code == Code::kUnavailable) ||
           std::ranges::count(kStatuses, one.status) > 0;
  });
}

fixtures::Step Turn::with_replies() const {
  fixtures::Step kept = step;
  for (std::size_t i = 0; i < kept.exchanges.size(); ++i) {
    std::vector<fixtures::SeenReply>& seen = kept.exchanges[i].seen;
    seen.clear();
    if (kept.exchanges[i].cancel_after || kept.exchanges[i].data_set) continue;
    if (kept.exchanges[i].generates()) {
      if (!record.stream->was_left) seen.push_back(seen_of(record.stream->http_reply()));
      return kept;
    }
    for (const transport::Reply& reply : record.replies_to(i)) seen.push_back(seen_of(reply));
  }
  if (record.stream && !record.stream->end.succeeded() && !kept.exchanges.back().cancel_after)
    kept.exchanges.back().seen.push_back(seen_of(record.stream->end));
  return kept;
}

StepRecord Conversation::run(const fixtures::Step& step, transport::SendOptions manner) {
  // Our own requests may be what keeps the server busy, so its refusal is then not put to the long test.
  if (manner.patience == transport::Patience::kLong && (step.exchanges.size() > 1 || !leftovers_.empty()))
    manner.patience = transport::Patience::kBrief;
  if (engine_ != nullptr) engine_->begin(step);
  StepRecord record;
  if (step.streamed) {
    record = stream(step.exchanges, manner);
  } else if (!step.exchanges.empty() && step.exchanges.front().data_set) {
    record = send_in_parts(step.exchanges.front(), manner);
  } else {
    record = send(step.exchanges, manner);
  }
  if (engine_ != nullptr) {
    record.engine = engine_->finish(step);
    if (step.streamed) use_simulated_times(step.exchanges, record);
  } else {
    note_leftovers(step.exchanges, record);
  }
  if (keeps_record_) record_.push_back({step, manner.wire, record});
  return record;
}

transport::Endpoint& Conversation::way_for(const fixtures::Exchange& exchange,
                                           std::vector<std::unique_ptr<transport::Endpoint>>& wrappers) {
  if (engine_ != nullptr) engine_->place_next(exchange.memory.value_or(backends::RequestMemory()));
  if (exchange.shared_memory)
    return *wrappers.emplace_back(std::make_unique<ThroughSharedMemory>(endpoint_, *exchange.shared_memory));
  if (!exchange.cancel_after) return endpoint_;
  const std::stop_source source;
  // The embedded engine counts the time on its own clock.
  if (engine_ != nullptr) engine_->give_up_next(*exchange.cancel_after, source);
  const auto real_time = engine_ == nullptr ? exchange.cancel_after : std::nullopt;
  return *wrappers.emplace_back(std::make_unique<transport::GivingUp>(endpoint_, source, real_time));
}

StepRecord Conversation::send(std::span<const fixtures::Exchange> exchanges,
                              const transport::SendOptions& manner) {
  std::vector<std::unique_ptr<transport::Endpoint>> wrappers;
  StepRecord record{.times = std::vector<backends::Duration>(exchanges.size())};
  const Stopwatch::time_point start = Stopwatch::now();
  std::vector<transport::PendingReply> pending;
  pending.reserve(exchanges.size());
  if (exchanges.size() == 1) {
    const fixtures::Exchange& only = exchanges.front();
    record.replies.push_back(way_for(only, wrappers).send(only.request, options_for(only, manner)));
    record.times.front() = time_since(start);
  } else if (engine_ == nullptr) {
    for (const fixtures::Exchange& each : exchanges) {
      const auto note_the_time = [&time = record.times[pending.size()], own_start = Stopwatch::now()] {
        time = time_since(own_start);
      };
      pending.push_back(
          transport::start(way_for(each, wrappers), each.request, options_for(each, manner), note_the_time));
    }
  } else {
    // Each request is sent once the one before is queued or answered, so the order is the step's.
    engine_->hold();
    for (const fixtures::Exchange& each : exchanges) {
      transport::Endpoint& way = way_for(each, wrappers);
      engine_->await_queued([&](std::function<void()> on_end) {
        pending.push_back(transport::start(way, each.request, options_for(each, manner), std::move(on_end)));
      });
    }
    engine_->release();
  }
  for (transport::PendingReply& reply : pending) record.replies.push_back(reply.get());
  if (engine_ != nullptr) record.times = engine_->take_times();

  // Another server may be on another machine, or have shared memory switched off.
  for (std::size_t i = 0; i < exchanges.size() && engine_ == nullptr; ++i) {
    const transport::Reply& reply = record.replies[i];
    if (got_no_region(exchanges[i], reply) && reply.refused()) record.skip_reason = takes_no_region(reply);
  }
  return record;
}

StepRecord Conversation::send_in_parts(const fixtures::Exchange& whole,
                                       const transport::SendOptions& manner) {
  std::optional<transport::Reply> joined;
  for (fixtures::DataSetCutter cutter(whole); !cutter.done();) {
    const fixtures::Exchange part{
        .request = cutter.next(), .json_layout = whole.json_layout, .memory = whole.memory};
    StepRecord record = send({&part, 1}, manner);
    transport::Reply& reply = record.replies.front();
    const bool has_outputs = reply.succeeded() && reply.response.ok();
    if (has_outputs && (!part_watcher_ || part_watcher_(whole, cutter.rows(), record))) {
      const Status status = join_reply(reply, joined);
      if (status.ok()) continue;
      reply.response = status;
      reply.joined = true;
    }
    record.stopped_at = cutter.rows();
    return record;
  }
  StepRecord record{.times = {backends::Duration(0)}};
  record.replies.push_back(*std::move(joined));
  return record;
}

StepRecord Conversation::stream(std::span<const fixtures::Exchange> exchanges,
                                const transport::SendOptions& manner) {
  const fixtures::Exchange& first = exchanges.front();
  std::vector<InferRequest> requests;
  for (const fixtures::Exchange& exchange : exchanges) {
    if (!exchange.generates()) requests.push_back(std::get<InferRequest>(exchange.request));
  }
  // Only the lone request of a stream can need a way of its own, or leave early.
  std::vector<std::unique_ptr<transport::Endpoint>> wrappers;
  transport::Endpoint& way = way_for(first, wrappers);
  const std::optional<std::size_t> limit = first.of_the_stream.cancel_after;
  const Stopwatch::time_point start = Stopwatch::now();
  StepRecord record{.stream = first.generates() ? transport::collect_generated(
                                                      way, std::get<GenerateRequest>(first.request),
                                                      options_for(first, manner), limit)
                                                : transport::collect_stream(way, requests, manner, limit)};
  record.times.assign(exchanges.size(), time_since(start));
  return record;
}

void Conversation::note_leftovers(std::span<const fixtures::Exchange> exchanges, const StepRecord& record) {
  for (std::size_t i = 0; i < exchanges.size(); ++i) {
    const std::span<const transport::Reply> replies = record.replies_to(i);
    if (replies.empty()) {
      // A decoupled model may take a request and send nothing for it.
      transport::Reply silence = record.stream->end;
      silence.streamed = true;
      leftovers_.note(exchanges[i].request, silence);
    } else if (!got_no_region(exchanges[i], replies.back())) {
      leftovers_.note(exchanges[i].request, replies.back());
    }
  }
}

std::vector<fixtures::Step> Conversation::steps_with_replies() const {
  std::vector<fixtures::Step> steps;
  steps.reserve(record_.size());
  for (const Turn& turn : record_) steps.push_back(turn.with_replies());
  return steps;
}

}  // namespace oipcheck::conformance
