#include "backends/triton_host/guarded_buffer.h"

#include "backends/memory/placed_tensor.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t kMarginBefore = 256;
constexpr std::size_t kMarginAfter = 4096;
constexpr std::size_t kTellingRun = 8;

// No byte of the poison is ASCII, 0x80 or 0xff, which real data is full of.
std::string poison_of(std::size_t size, unsigned round) {
  std::string bytes(size, '\0');
  std::uint32_t draw = 1;
  for (char& byte : bytes) {
    draw = draw * 1664525U + 1013904223U;
    byte = static_cast<char>(0x81 + ((draw >> 24) + round) % 0x7d);
  }
  return bytes;
}

}  // namespace

Result<GuardedBuffer> GuardedBuffer::make(Device& device, const Allocator& allocate, std::size_t size_bytes,
                                          unsigned round) {
  constexpr std::size_t kMaxBytes = std::size_t{16} << 30;
  if (size_bytes > kMaxBytes)
    return unavailable("{} bytes are over the limit of {} GiB", size_bytes, kMaxBytes >> 30);
  OIP_ASSIGN(Buffer block, allocate(kMarginBefore + size_bytes + kMarginAfter));
  GuardedBuffer buffer(device, std::move(block), round);
  OIP_TRY(buffer.poison());
  return buffer;
}

View GuardedBuffer::view() const {
  return block_.view().subview(kMarginBefore, block_.view().size - kMarginBefore - kMarginAfter);
}

void GuardedBuffer::lend(CudaStandIn* cuda, std::string title) {
  if (cuda == nullptr) return;
  cuda_ = cuda;
  cuda->lend(view(), std::move(title));
  loan_ = Buffer(view(), [cuda, part = view()] { cuda->forget_loan(part); });
}

std::optional<CudaReport> GuardedBuffer::end_loan(CudaMisuse misuse, std::string_view event) {
  return cuda_ == nullptr ? std::nullopt : cuda_->take_back(view(), misuse, event);
}

Status GuardedBuffer::poison() {
  return copy_now(*device_, view_of(poison_of(block_.view().size, round_)), block_.view());
}

Result<std::string> GuardedBuffer::contents() const {
  OIP_ASSIGN(Tensor whole, fetch(*device_, {.memory = block_.view()}));
  return std::move(whole.bytes);
}

Result<bool> GuardedBuffer::is_all_poison() const {
  OIP_ASSIGN(const std::string whole, contents());
  return whole == poison_of(whole.size(), round_);
}

Result<GuardedBuffer::Reading> GuardedBuffer::read() const {
  OIP_ASSIGN(const std::string whole, contents());
  const std::string fresh = poison_of(whole.size(), round_);
  const std::size_t size = view().size;
  Reading reading{whole.substr(kMarginBefore, size)};
  const std::size_t first = std::ranges::mismatch(whole, fresh).in1 - whole.begin();
  const std::size_t end = whole.rend() - std::mismatch(whole.rbegin(), whole.rend(), fresh.rbegin()).first;
  if (first < kMarginBefore) reading.overrun = count_of(kMarginBefore - first, "byte") + " before the start";
  if (end > kMarginBefore + size)
    reading.overrun = count_of(end - kMarginBefore - size, "byte") + " past the end";
  for (std::size_t offset = 0, run = 0; offset < size && !reading.surely_unwritten; ++offset) {
    run = reading.bytes[offset] == fresh[kMarginBefore + offset] ? run + 1 : 0;
    if (run > 0) reading.poisoned.push_back(offset);
    if (run == kTellingRun) reading.surely_unwritten = offset + 1 - run;
  }
  return reading;
}

}  // namespace oipcheck::backends
