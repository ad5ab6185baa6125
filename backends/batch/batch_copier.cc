#include "backends/batch/batch_copier.h"

#include <algorithm>

namespace oipcheck {

BatchCopier::~BatchCopier() { wait(); }

void BatchCopier::start(std::span<const Piece> pieces, Direction direction) {
  for (const Run& run : plan_copies(pieces, direction)) {
    if (auto block = run.staged ? pool_.acquire(run.size_bytes) : std::nullopt) {
      stage(run, direction, staging_blocks_.emplace_back(*std::move(block)).view());
    } else {
      for (const Piece& piece : run.pieces) issue({piece.from, piece.to, {piece.request}});
    }
  }
}

void BatchCopier::stage(const Run& run, Direction direction, View block) {
  const bool scatter = direction == Direction::kScatter;
  const Piece& first = run.pieces.front();
  // One copy joins the block to the batched tensor, and one each joins it to the requests.
  Copy whole =
      scatter ? Copy{first.from.subview(0, block.size), block} : Copy{block, first.to.subview(0, block.size)};
  std::vector<Copy> parts;
  std::size_t offset = 0;
  for (const Piece& piece : run.pieces) {
    const View slot = block.subview(offset, piece.from.size);
    parts.push_back(scatter ? Copy{slot, piece.to, {piece.request}}
                            : Copy{piece.from, slot, {piece.request}});
    whole.requests.push_back(piece.request);
    offset += slot.size;
  }

  const std::span<const Copy> inward = scatter ? std::span(&whole, 1) : parts;
  const std::span<const Copy> outward = scatter ? parts : std::span(&whole, 1);
  for (const Copy& copy : inward) issue(copy);
  if (first.from.location.on_gpu()) {
    after_wait_.insert(after_wait_.end(), outward.begin(), outward.end());
  } else {
    for (const Copy& copy : outward) issue(copy);
  }
}

void BatchCopier::issue(const Copy& copy) {
  if (std::ranges::none_of(copy.requests, [this](std::size_t request) { return status(request).ok(); }))
    return;
  // Room first: nothing may throw between queueing a copy and recording that it needs a wait.
  const std::size_t confirmed_size = unconfirmed_.size();
  if (is_queued(copy.from.location, copy.to.location)) {
    unconfirmed_.insert(unconfirmed_.end(), copy.requests.begin(), copy.requests.end());
  }
  const Status started = stream_.copy(copy.from, copy.to);
  if (started.ok()) return;
  unconfirmed_.resize(confirmed_size);
  const Status error = started.within(
      fmt::format("copying from {} to {}", name_of(copy.from.location), name_of(copy.to.location)));
  for (const std::size_t request : copy.requests) fail(request, error);
}

void BatchCopier::fail(std::size_t request, const Status& error) {
  if (statuses_[request].ok()) statuses_[request] = error;
}

void BatchCopier::wait() {
  if (unconfirmed_.empty()) return;
  const Status waited = stream_.wait().within("waiting for copies");
  for (const std::size_t request : std::exchange(unconfirmed_, {})) fail(request, waited);
}

void BatchCopier::finish() {
  wait();
  for (const Copy& copy : std::exchange(after_wait_, {})) issue(copy);
  staging_blocks_.clear();
}

}  // namespace oipcheck
