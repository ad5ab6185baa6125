#pragma once

#include <optional>

#include "backends/cudart/stand_in.h"
#include "backends/memory/device.h"

namespace oipcheck::backends {

// A GuardedBuffer is memory that is lent to a backend. It and its margins start out as poison.
class GuardedBuffer {
 public:
  using Allocator = std::function<Result<Buffer>(std::size_t size_bytes)>;

  struct Reading {
    std::string bytes;
    std::optional<std::string> overrun;           // This is a text such as "3 bytes past the end".
    std::vector<std::uint64_t> poisoned;          // These offsets still hold their poison.
    std::optional<std::size_t> surely_unwritten;  // Here starts a run of poison too long for chance.
  };

  static Result<GuardedBuffer> make(Device& device, const Allocator& allocate, std::size_t size_bytes,
                                    unsigned round);

  View view() const;
  Result<Reading> read() const;
  Status poison();
  Result<bool> is_all_poison() const;

  // These tell the stand-in for the CUDA runtime, if there is one, when the backend may use the buffer.
  void lend(CudaStandIn* cuda, std::string title);
  std::optional<CudaReport> end_loan(CudaMisuse misuse, std::string_view event);

 private:
  GuardedBuffer(Device& device, Buffer block, unsigned round)
      : device_(&device), block_(std::move(block)), round_(round) {}
  Result<std::string> contents() const;

  Device* device_;
  Buffer block_;
  unsigned round_;
  CudaStandIn* cuda_ = nullptr;
  Buffer loan_;  // Its end makes the stand-in forget the loan.
};

}  // namespace oipcheck::backends
