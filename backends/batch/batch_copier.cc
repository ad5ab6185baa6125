#include "backends/batch/batch_copier.h"

#include <algorithm>

#include "backends/batch/call_plan.h"

namespace oipcheck::backends {
namespace {

// Enough to keep the bus busy while the host works on the oldest.
constexpr std::size_t kMaxWaves = 4;

}  // namespace

// Waves are left only if the batch was abandoned, and then no request is answered from it, whatever the wait
// says.
BatchCopier::~BatchCopier() {
  if (!waves_.empty()) static_cast<void>(context_.stream.wait());
}

void BatchCopier::start(std::span<const Piece> pieces, Direction direction) {
  for (Transfer& transfer :
       plan_transfers(pieces, direction, context_.options, context_.pool.capacity_bytes())) {
    const bool chunk_follows = transfer.chunk_follows;
    if (auto block = transfer.staged ? acquire(transfer.size_bytes) : std::nullopt) {
      copy_staged(std::move(transfer), direction, *std::move(block));
    } else {
      copy_directly(std::move(transfer));
    }
    if (chunk_follows) {
      close_wave();
      while (waves_.size() >= kMaxWaves) retire_oldest_wave();
    }
  }
  if (context_.options.completion == Completion::kEvent) close_wave();
}

std::optional<Buffer> BatchCopier::acquire(std::size_t size_bytes) {
  const auto holds_blocks = [](const Wave& wave) { return !wave.staging_blocks.empty(); };
  std::optional<Buffer> block = context_.pool.acquire(size_bytes);
  while (!block && context_.options.tuned() && std::ranges::any_of(waves_, holds_blocks)) {
    retire_oldest_wave();
    block = context_.pool.acquire(size_bytes);
  }
  return block;
}

void BatchCopier::copy_staged(Transfer transfer, Direction direction, Buffer block) {
  const bool host_empties_it =
      transfer.pieces.front().to.location == kCpu && !context_.options.all_on_stream();
  Wave& wave = open_wave();
  const View view = wave.staging_blocks.emplace_back(std::move(block)).view();
  StagedLegs legs = legs_through(view, std::move(transfer), direction);
  issue(std::move(legs.inward));
  if (host_empties_it) {
    wave.after_wait.push_back(std::move(legs.outward));
  } else {
    issue(std::move(legs.outward));
  }
}

void BatchCopier::copy_directly(Transfer transfer) {
  const Piece& first = transfer.pieces.front();
  // CUDA may read pageable memory as soon as it is asked to, ahead of the stream.
  if (context_.options.all_on_stream() && first.from.location == kCpu && first.to.location.on_gpu()) {
    await(transfer.pieces);
    finish();
  }
  issue({std::move(transfer.pieces)});
}

void BatchCopier::issue(Leg leg) {
  if (any_failed_)
    std::erase_if(leg.pieces, [this](const Piece& piece) { return !status(piece.request).ok(); });
  const CallPlan plan(leg, context_.options);
  for (const Call& call : plan.calls()) {
    // First, so that no exception can come between queueing a copy and knowing that it needs a wait.
    if (is_queued(call.method)) await(call.pieces);
    const Status started = context_.stream.submit(call.method, call.copies);
    if (started.ok()) continue;
    const Status error = started.within(fmt::format(
        "copying from {} to {}", name_of(call.copies[0].from.location), name_of(call.copies[0].to.location)));
    for (const Piece& piece : call.pieces) fail(piece.request, error);
  }
}

void BatchCopier::await(std::span<const Piece> pieces) {
  std::vector<std::size_t>& requests = open_wave().requests;
  requests.reserve(statuses_.size());
  for (const Piece& piece : pieces) requests.push_back(piece.request);
}

BatchCopier::Wave& BatchCopier::open_wave() {
  return waves_.empty() || waves_.back().mark ? waves_.emplace_back() : waves_.back();
}

void BatchCopier::close_wave() {
  if (waves_.empty() || waves_.back().mark) return;
  if (const Result<Mark> mark = context_.stream.mark(); mark.ok()) {
    waves_.back().mark = *mark;
  } else {
    fail_wave(waves_.back(), mark.status().within("recording an event"));
  }
}

void BatchCopier::retire_oldest_wave() {
  Wave& oldest = waves_.front();
  if (!oldest.requests.empty()) {
    const Status waited = oldest.mark ? context_.stream.wait_for(*oldest.mark) : context_.stream.wait();
    if (!waited.ok()) {
      // The stream has dropped the later waves too.
      for (const Wave& wave : waves_) fail_wave(wave, waited.within("waiting for copies"));
      waves_.clear();
      return;
    }
  }
  for (Leg& leg : oldest.after_wait) issue(std::move(leg));
  waves_.pop_front();
}

void BatchCopier::fail_wave(const Wave& wave, const Status& error) {
  for (const std::size_t request : wave.requests) fail(request, error);
}

void BatchCopier::fail(std::size_t request, const Status& error) {
  if (statuses_[request].ok()) statuses_[request] = error;
  any_failed_ = true;
}

void BatchCopier::finish() {
  while (!waves_.empty()) retire_oldest_wave();
}

}  // namespace oipcheck::backends
