#pragma once

#include <span>
#include <vector>

#include "backends/batch/copy_plan.h"
#include "backends/memory/device.h"
#include "backends/memory/pinned_pool.h"

namespace oipcheck {

// Carries out the copies of one batch, and keeps each request's first error.
// Every piece's memory must outlive the copier, whose destructor waits for the stream.
class BatchCopier {
 public:
  BatchCopier(Stream& stream, PinnedPool& pool, std::size_t request_count)
      : stream_(stream), pool_(pool), statuses_(request_count) {}
  BatchCopier(const BatchCopier&) = delete;
  BatchCopier& operator=(const BatchCopier&) = delete;
  ~BatchCopier();

  // Starts the pieces of one tensor. A run for which the pool has no room is copied directly.
  void start(std::span<const Piece> pieces, Direction direction);

  void fail(std::size_t request, const Status& error);
  const Status& status(std::size_t request) const { return statuses_[request]; }

  // Completes all that was started. A request that is still ok then has its bytes in place.
  void finish();

 private:
  // One call to the stream, and the requests that fail if it does.
  struct Copy {
    ConstView from;
    View to;
    std::vector<std::size_t> requests;
  };

  void stage(const Run& run, Direction direction, View block);
  void issue(const Copy& copy);
  void wait();

  Stream& stream_;
  PinnedPool& pool_;
  std::vector<Status> statuses_;
  std::vector<Buffer> staging_blocks_;
  std::vector<std::size_t> unconfirmed_;  // The requests of queued copies.
  std::vector<Copy> after_wait_;          // Out of staging blocks that queued copies are filling.
};

}  // namespace oipcheck
