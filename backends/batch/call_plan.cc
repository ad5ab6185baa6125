#include "backends/batch/call_plan.h"

#include <limits>

#include "backends/memory/copy_kernel.h"

namespace oipcheck::backends {
namespace {

// Past these sizes a DMA call of its own costs a piece less than the kernel's lower bandwidth would.
constexpr std::size_t kMaxKernelBytesOverBus = std::size_t{1} << 20;
constexpr std::size_t kMaxKernelBytesInNarrowWords = std::size_t{32} << 10;
// Below this, the copy is over before a helper thread has woken.
constexpr std::size_t kMinThreadedBytes = std::size_t{2} << 20;

bool suits_kernel(const Copy& copy) {
  if (!kernel_reaches(copy.from.location, copy.to.location)) return false;
  if (copy.from.size <= kMaxKernelBytesInNarrowWords) return true;
  return skew_of(copy.from.data, copy.to.data) % kWidestWordBytes == 0 &&
         (copy.from.location == copy.to.location || copy.from.size <= kMaxKernelBytesOverBus);
}

CopyMethod method_for(const Copy& copy, const CopyOptions& options) {
  if (!involves_gpu(copy.from.location, copy.to.location))
    return options.all_on_stream() ? CopyMethod::kHostFunction : CopyMethod::kMemcpy;
  return options.tuned() && suits_kernel(copy) ? CopyMethod::kKernel : CopyMethod::kDma;
}

std::size_t max_copies(CopyMethod method, const CopyOptions& options) {
  if (!options.tuned() || method == CopyMethod::kDma) return 1;
  return method == CopyMethod::kKernel ? kMaxKernelCopies : std::numeric_limits<std::size_t>::max();
}

template <typename T>
void extend(std::span<const T>& span, std::size_t count) {
  span = {span.data(), span.size() + count};
}

}  // namespace

CallPlan::CallPlan(const Leg& leg, const CopyOptions& options) {
  copies_.reserve(leg.pieces.size());  // The calls point into it.
  for (std::span<const Piece> rest = leg.pieces; !rest.empty();) {
    Copy& copy = copies_.emplace_back(Copy{rest[0].from, rest[0].to});
    std::size_t count = 1;
    for (; leg.may_merge && count < rest.size(); ++count) {
      if (rest[count].from.data != copy.from.end() || rest[count].to.data != copy.to.end()) break;
      copy.to.size = copy.from.size += rest[count].from.size;
    }
    const CopyMethod method = method_for(copy, options);
    if (calls_.empty() || calls_.back().method != method ||
        calls_.back().copies.size() == max_copies(method, options))
      calls_.push_back({method, std::span(&copy, 0), rest.first(0)});
    extend(calls_.back().copies, 1);
    extend(calls_.back().pieces, count);
    rest = rest.subspan(count);
  }
  for (Call& call : calls_) {
    if (call.method == CopyMethod::kKernel && call.copies.size() == 1) call.method = CopyMethod::kDma;
    if (call.method == CopyMethod::kMemcpy && options.tuned() &&
        total_bytes(call.copies) >= kMinThreadedBytes)
      call.method = CopyMethod::kThreads;
  }
}

}  // namespace oipcheck::backends
