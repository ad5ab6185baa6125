#include "backends/codecs/grpc_status.h"

#include <algorithm>
#include <utility>

namespace oipcheck {
namespace {

// These are in the order of Code.
constexpr std::array kGrpcStatuses{0, 3, 5, 12, 14, 13};
constexpr std::array kOtherClientFaults{6, 7, 8, 9, 10, 11, 16};

}  // namespace

std::string grpc_status_name(int status) {
  const bool named = status >= 0 && std::cmp_less(status, kGrpcStatusNames.size());
  return named ? std::string(kGrpcStatusNames.at(status)) : std::to_string(status);
}

int grpc_status_of(Code code) { return kGrpcStatuses.at(static_cast<std::size_t>(code)); }

Code code_of_grpc_status(int status) {
  const auto* const known = std::ranges::find(kGrpcStatuses, status);
  if (known != kGrpcStatuses.end()) return static_cast<Code>(known - kGrpcStatuses.begin());
  return std::ranges::count(kOtherClientFaults, status) > 0 ? Code::kInvalidArgument : Code::kInternal;
}

}  // namespace oipcheck
