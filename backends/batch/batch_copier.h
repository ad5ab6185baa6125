#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "backends/batch/copy_plan.h"
#include "backends/memory/block_pool.h"

namespace oipcheck::backends {

// What a batch copies with. The stream and the pool must outlive whatever is given this.
struct CopyContext {
  Stream& stream;
  PinnedPool& pool;
  CopyOptions options;
};

// Carries out the copies of one batch, and keeps each request's first error.
// Every piece's memory must outlive the copier, whose destructor waits for the stream.
class BatchCopier {
 public:
  BatchCopier(CopyContext context, std::size_t request_count) : context_(context), statuses_(request_count) {}
  BatchCopier(const BatchCopier&) = delete;
  BatchCopier& operator=(const BatchCopier&) = delete;
  ~BatchCopier();

  // Starts the pieces of one tensor. It waits only where it needs a staging block back. What the pool has no
  // room for is copied directly.
  void start(std::span<const Piece> pieces, Direction direction);

  void fail(std::size_t request, const Status& error);
  const Status& status(std::size_t request) const { return statuses_[request]; }

  // Completes all that was started. A request that is still ok then has its bytes in place.
  void finish();

 private:
  // Queued copies that one wait confirms. Only the newest wave can lack a mark, and only it takes more.
  struct Wave {
    std::optional<Mark> mark;
    std::vector<std::size_t> requests;
    std::vector<Buffer> staging_blocks;
    std::vector<Leg> after_wait;  // Out of blocks that the queued copies are filling.
  };

  std::optional<Buffer> acquire(std::size_t size_bytes);
  void copy_staged(Transfer transfer, Direction direction, Buffer block);
  void copy_directly(Transfer transfer);
  void issue(Leg leg);
  void await(std::span<const Piece> pieces);
  Wave& open_wave();
  void close_wave();
  void retire_oldest_wave();
  void fail_wave(const Wave& wave, const Status& error);

  CopyContext context_;
  std::vector<Status> statuses_;
  bool any_failed_ = false;
  std::list<Wave> waves_;
};

}  // namespace oipcheck::backends
