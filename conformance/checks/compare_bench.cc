// Times the comparison of two .npy files, for harness/compare/measure_gates.py. It takes the expected file,
// the actual one and an absolute tolerance, and prints the median in seconds and whether the tensors differ.
#include <chrono>
#include <iostream>

#include "backends/codecs/npy.h"
#include "backends/tensor/text.h"
#include "conformance/checks/compare_tensors.h"

namespace oipcheck::conformance {
namespace {

Result<Tensor> tensor_in(const std::string& path) {
  OIP_ASSIGN(const FileBytes file, map_file(path, kMaxMessageBytes));
  return decode_npy(file.bytes);
}

Status measure(const std::vector<std::string>& arguments) {
  const std::optional<double> tolerance =
      arguments.size() == 3 ? parse_number<double>(arguments[2]) : std::nullopt;
  if (!tolerance) return invalid_argument("usage: compare_bench EXPECTED.npy ACTUAL.npy TOLERANCE");
  fixtures::ExpectedTensor expected{.tolerance = fixtures::Tolerance{.abs = tolerance, .rel = 1e-5}};
  OIP_ASSIGN(expected.tensor, tensor_in(arguments[0]));
  OIP_ASSIGN(const Tensor actual, tensor_in(arguments[1]));
  std::array<double, 7> seconds{};
  bool differs = false;
  for (double& time : seconds) {
    const auto start = std::chrono::steady_clock::now();
    differs = compare_tensor(expected, actual).has_value();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  std::cout << seconds[seconds.size() / 2] << ' ' << differs << '\n';
  return {};
}

}  // namespace
}  // namespace oipcheck::conformance

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark may end that way.
int main(int argc, char** argv) {
  const oipcheck::Status status = oipcheck::conformance::measure({argv + 1, argv + argc});
  if (status.ok()) return 0;
  std::cerr << status.message() << '\n';
  return 1;
}
