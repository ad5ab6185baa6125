#include "backends/memory/stream.h"

#include "backends/memory/copy_kernel.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

bool suits(CopyMethod method, Location from, Location to, std::size_t count) {
  if (method == CopyMethod::kDma) return involves_gpu(from, to) && count == 1;
  if (method == CopyMethod::kKernel) return kernel_reaches(from, to) && count <= kMaxKernelCopies;
  return !involves_gpu(from, to);
}

}  // namespace

std::size_t total_bytes(std::span<const Copy> copies) {
  std::size_t total = 0;
  for (const Copy& copy : copies) total += copy.from.size;
  return total;
}

Status Stream::submit(CopyMethod method, std::span<const Copy> copies) {
  if (copies.empty()) return {};
  const Location from = copies.front().from.location;
  const Location to = copies.front().to.location;
  for (const Copy& copy : copies) {
    if (copy.from.size != copy.to.size || copy.from.size == 0)
      return internal_error("cannot copy {} bytes into {}", copy.from.size, copy.to.size);
    if (copy.from.location != from || copy.to.location != to)
      return internal_error("one call cannot copy on two routes");
  }
  if (!suits(method, from, to, copies.size())) {
    return internal_error("{} cannot copy {} from {} to {}", name_of(method),
                          count_of(copies.size(), "piece"), name_of(from), name_of(to));
  }
  return start(method, copies);
}

Status Stream::copy(ConstView from, View to) {
  if (from.size == 0 && to.size == 0) return {};
  const Copy copy{from, to};
  return submit(involves_gpu(from.location, to.location) ? CopyMethod::kDma : CopyMethod::kMemcpy,
                {&copy, 1});
}

}  // namespace oipcheck::backends
