// Checks the responder's bytes, then times the baseline, the tuned path and one contiguous copy side by side.
// With no GPU it times CPU to CPU alone. With --simulated it checks every route and counts calls, but times
// nothing.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>

#include "backends/batch/output_responder.h"
#include "backends/memory/cuda_device.h"
#include "backends/memory/host_copier.h"
#include "backends/memory/monitored_device.h"
#include "backends/memory/simulated_device.h"
#include "backends/memory/stand_in_device.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = kKiB * kKiB;
constexpr auto kTimePerCell = std::chrono::seconds(1);
constexpr int kMinRounds = 5;
constexpr int kRunsPerRound = 3;

struct Route {
  std::string_view name;
  Location from;
  std::vector<Location> to;  // The requests take these in turn. The floor copies to the first.
};

struct Batch {
  std::string_view name;
  std::size_t pieces;
  std::size_t piece_bytes;

  std::size_t bytes() const { return pieces * piece_bytes; }
};

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T require(Result<T> result) {
  require(result.status());
  return *std::move(result);
}

// Real pageable memory and threads, for a machine with no GPU.
class HostDevice final : public Device {
 public:
  DeviceKind kind() const override { return DeviceKind::kCuda; }
  int gpu_count() const override { return 0; }
  SegmentResult create_segment(std::size_t /*size_bytes*/) override { return unavailable("there is no GPU"); }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<HostStream>(); }
  std::vector<std::string> audit() override { return {}; }

 private:
  class HostStream final : public Stream {
    Result<Mark> mark() override { return Mark{0}; }
    Status wait() override { return {}; }
    Status wait_for(Mark /*mark*/) override { return {}; }
    Status start(CopyMethod method, std::span<const Copy> copies) override {
      method == CopyMethod::kThreads ? copier_.copy(copies) : copy_serially(copies);
      return {};
    }

    HostCopier copier_;
  };

  SegmentResult open_segment_on(const std::string& /*handle*/, int /*gpu*/) override {
    return create_segment(0);
  }

  Result<Buffer> allocate_block(Location /*location*/, std::size_t size_bytes) override {
    return allocate_cpu(size_bytes);
  }
};

// One route and batch. Every buffer exists beforehand, as it does behind a server's allocator.
class Cell {
 public:
  Cell(Device& device, const Route& route, const Batch& batch, std::string_view data)
      : device_(device),
        data_(data.substr(0, batch.bytes())),
        source_(require(place_bytes(device, std::string(data_), route.from))),
        contiguous_(require(device.allocate(route.to.front(), batch.bytes()))),
        tensor_{"y",
                DataType::kUint8,
                {static_cast<std::int64_t>(batch.pieces), static_cast<std::int64_t>(batch.piece_bytes)},
                source_.view()} {
    for (std::size_t i = 0; i < batch.pieces; ++i) {
      const View view =
          targets_.emplace_back(require(device.allocate(route.to[i % route.to.size()], batch.piece_bytes)))
              .view();
      requests_.push_back(
          {.allocate = [view](const BufferRequest& /*asked*/) { return Buffer(view, nullptr); }});
    }
  }

  std::vector<Result<ModelResponse>> split(Stream& stream, Strategy strategy, bool staging) {
    OutputResponder responder(requests_, true, {stream, staging ? pool_ : no_pool_, {.strategy = strategy}});
    responder.add_output(tensor_);
    return std::move(responder).finish();
  }

  void copy_contiguously(Stream& stream) const {
    require(stream.copy(source_.view(), contiguous_.view()));
    require(stream.wait());
  }

  // Returns the calls that the split made, host copies aside.
  std::size_t check_bytes(Strategy strategy, bool staging) {
    const std::size_t size = targets_.front().view().size;
    const std::string zeros(size, '\0');
    for (const Buffer& target : targets_) require(copy_now(device_, view_of(zeros), target.view()));
    MonitoredDevice watched(device_);
    std::size_t offset = 0;
    for (const auto& response : split(*watched.create_stream(), strategy, staging)) {
      require(response.status());
      if (require(fetch(device_, response->outputs.at(0).view())).bytes != data_.substr(offset, size))
        throw std::runtime_error(fmt::format("the piece at byte {} is wrong", offset));
      offset += size;
    }
    return std::ranges::count_if(watched.log().copies, is_queued, &CopyRecord::method);
  }

 private:
  Device& device_;
  std::string_view data_;
  Buffer source_;
  Buffer contiguous_;
  TensorView tensor_;
  std::vector<Buffer> targets_;
  std::vector<ModelRequest> requests_;
  PinnedPool pool_{device_, kDefaultPinnedPoolBytes};
  PinnedPool no_pool_{device_, 0};
};

struct Microseconds {
  double baseline;
  double tuned;
  double floor;
};

// Medians. The variants take turns, so that drift hits all alike; a turn's first run only warms the caches.
Microseconds time_cell(Cell& cell, Stream& stream) {
  using Clock = std::chrono::steady_clock;
  std::vector<Result<ModelResponse>> responses;
  const std::vector<std::function<void()>> variants{
      [&] { responses = cell.split(stream, Strategy::kBaseline, true); },
      [&] { responses = cell.split(stream, Strategy::kBaseline, false); },
      [&] { responses = cell.split(stream, Strategy::kTuned, true); },
      [&] { cell.copy_contiguously(stream); }};
  std::vector<std::vector<double>> samples(variants.size());
  const auto deadline = Clock::now() + kTimePerCell;
  for (int round = 0; round < kMinRounds || Clock::now() < deadline; ++round) {
    for (std::size_t variant = 0; variant < variants.size(); ++variant) {
      for (int run = 0; run <= kRunsPerRound; ++run) {
        const auto start = Clock::now();
        variants[variant]();
        const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
        if (run > 0) samples[variant].push_back(taken.count());
        for (const auto& response : std::exchange(responses, {})) require(response.status());
      }
    }
  }
  const auto median = [&](std::size_t variant) {
    std::ranges::sort(samples[variant]);
    return samples[variant][samples[variant].size() / 2];
  };
  return {std::min(median(0), median(1)), median(2), median(3)};
}

// The bounds that ci/gpu holds each cell against.
std::string judge(const Route& route, const Batch& batch, const Microseconds& time) {
  const bool gpu_to_cpu = route.from.on_gpu() && route.to == std::vector{kCpu};
  const bool large = batch.bytes() >= 16 * kMiB && route.to.size() == 1;
  const auto verdict = [](bool met, std::string_view target) {
    return fmt::format("{}: {}", target, met ? "met" : "MISSED");
  };
  const double speedup = time.baseline / time.tuned;
  if (speedup < 1 / 1.1) return verdict(false, "no slower");
  if (batch.pieces == 256 && route.to != std::vector{kCpu}) return verdict(speedup >= 10, "10× baseline");
  if (large && gpu_to_cpu) return verdict(speedup >= 2, "2× baseline");
  if (large && (route.from.on_gpu() || route.to.front() == kCpu))
    return verdict(time.tuned <= 1.25 * time.floor, "1.25× floor");
  return verdict(true, "no slower");
}

void run_cells(Device& device, bool timed) {
  const std::vector<Route> routes{{"GPU to GPU", kGpu, {kGpu}}, {"GPU to pinned", kGpu, {kPinned}},
                                  {"GPU to CPU", kGpu, {kCpu}}, {"GPU to mix", kGpu, {kPinned, kGpu, kCpu}},
                                  {"CPU to GPU", kCpu, {kGpu}}, {"CPU to CPU", kCpu, {kCpu}}};
  const std::vector<Batch> batches{{"8 × 4 KiB", 8, 4 * kKiB},     {"256 × 256 B", 256, 256},
                                   {"256 × 4 KiB", 256, 4 * kKiB}, {"64 × 128 KiB", 64, 128 * kKiB},
                                   {"8 × 2 MiB", 8, 2 * kMiB},     {"32 × 588 KiB", 32, 588 * kKiB},
                                   {"8 × 16 MiB", 8, 16 * kMiB}};
  std::string data;
  for (std::mt19937_64 random; data.size() < batches.back().bytes();) store(random(), data);

  std::cout << "| Route | Batch | GPU calls, baseline | Tuned |"
            << (timed ? " Baseline µs | Tuned µs | Floor µs | Speed-up | Over floor | Target |" : "")
            << "\n|---|---|--:|--:|" << (timed ? "--:|--:|--:|--:|--:|---|" : "") << '\n';
  for (const Route& route : routes) {
    if (device.gpu_count() == 0 && involves_gpu(route.from, route.to.front())) continue;
    for (const Batch& batch : batches) {
      Cell cell(device, route, batch, data);
      cell.check_bytes(Strategy::kBaseline, false);
      const std::size_t baseline_calls = cell.check_bytes(Strategy::kBaseline, true);
      std::cout << fmt::format("| {} | {} | {} | {} |", route.name, batch.name, baseline_calls,
                               cell.check_bytes(Strategy::kTuned, true));
      if (timed) {
        const Microseconds time = time_cell(cell, *device.create_stream());
        std::cout << fmt::format(" {:.1f} | {:.1f} | {:.1f} | {:.2f} | {:.2f} | {} |", time.baseline,
                                 time.tuned, time.floor, time.baseline / time.tuned, time.tuned / time.floor,
                                 judge(route, batch, time));
      }
      std::cout << '\n' << std::flush;
    }
  }
  for (const std::string& fault : device.audit()) throw std::runtime_error(fault);
}

int run(const std::vector<std::string_view>& arguments) {
  if (arguments == std::vector<std::string_view>{"--simulated"}) {
    std::cout << "The simulated device: bytes and calls only.\n\n";
    run_cells(*make_simulated_device(), false);
  } else if (arguments == std::vector<std::string_view>{"--stand-in"}) {
    std::cout << "The CUDA device on the stand-in for its runtime: bytes and calls only.\n\n";
    run_cells(*require(make_stand_in_device()), false);
  } else if (!arguments.empty()) {
    std::cerr << "usage: responder_bench [--simulated | --stand-in]\n";
    return 2;
  } else if (const auto cuda = make_cuda_device(); cuda.ok()) {
    std::cout << fmt::format("{}, {} host threads.\n\n", require(first_gpu_name()),
                             std::thread::hardware_concurrency());
    run_cells(**cuda, true);
  } else {
    std::cout << fmt::format("CPU to CPU only, {} host threads; {}.\n\n", std::thread::hardware_concurrency(),
                             cuda.status().message());
    HostDevice host;
    run_cells(host, true);
  }
  return 0;
}

}  // namespace
}  // namespace oipcheck::backends

int main(int argc, char** argv) {
  try {
    return oipcheck::backends::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "responder_bench: " << error.what() << '\n';
    return 1;
  }
}
