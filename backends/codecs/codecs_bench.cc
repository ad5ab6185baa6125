#include <chrono>
#include <iostream>

#include "backends/codecs/npy.h"
#include "backends/codecs/rest_codec.h"
#include "backends/system/whole_file.h"

namespace oipcheck {
namespace {

template <typename Action>
double median_seconds(const Action& action) {
  std::array<double, 15> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    static_cast<void>(*action());
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void time_codecs(const std::string& path) {
  const auto load = [&] { return decode_npy(map_file(path, kMaxMessageBytes)->bytes); };
  const InferRequest request{.inputs = {*load()}};
  const auto encode = [&] { return encode_rest_request(request, {}); };
  const std::string json = encode()->bytes;
  std::cout << fmt::format("{} {} {}\n", median_seconds(encode),
                           median_seconds([&] { return decode_rest_request({json}); }), median_seconds(load));
}

}  // namespace
}  // namespace oipcheck

// Prints the seconds to write a .npy file's tensor as JSON, to read that, and to load the file.
int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  oipcheck::time_codecs(argv[1]);
}
