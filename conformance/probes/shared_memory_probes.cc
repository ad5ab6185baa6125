// Shared memory. Each probe registers a region of its own, and unregisters only that.
#include "backends/memory/cuda_device.h"
#include "backends/memory/simulated_device.h"
#include "backends/tensor/extensions.h"
#include "conformance/checks/compare_tensors.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/conversation/lent_region.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/repeatability.h"
#include "oip_extensions.pb.h"

namespace oipcheck::conformance {
namespace {

// A server that maps a region needs it to start on a page.
constexpr std::size_t kRegionStart = std::size_t{64} << 10;
constexpr std::size_t kRegionSize = 256;

Sender sender_of(ProbeContext& probe) {
  if (!probe.model().permissions.shared_memory)
    probe.skip("shared memory is probed only with --allow-shared-memory");
  return [&probe](const Request& request) {
    // Where shared memory is switched off, Triton answers every registration with 503.
    bool& has_waited = probe.model().has_waited_for_a_region;
    transport::Reply reply =
        probe.send_unchecked(request, has_waited ? transport::Patience::kNone : transport::Patience::kBrief);
    has_waited = reply.busy();
    return reply;
  };
}

template <typename T>
T or_skip(ProbeContext& probe, Result<T> result) {
  if (!result.ok()) probe.skip(result.status().message());
  return *std::move(result);
}

void require_registered(ProbeContext& probe, const transport::Reply& registration) {
  if (!registration.answered()) probe.fail(probe.rule(), {.message = describe(registration)}, registration);
  if (registration.busy())
    probe.skip(
        Skip{"the server turns a region away with " + describe(registration), Skip::Cause::kTurnedAway});
  probe.skip_if_turned_away(registration);
  if (!registration.succeeded()) probe.skip(takes_no_region(registration));
}

template <typename Message>
std::pair<transport::Reply, Message> status_of(ProbeContext& probe, Action action, const std::string& name) {
  transport::Reply reply = probe.send_unchecked(named_request(action, name, "", probe.transport()));
  probe.require(probe.rule(), reply.succeeded(), reply, "expected a status, got " + describe(reply));
  Result<Message> message = extension_reply<Message>(action, reply);
  probe.require(probe.rule(), message.ok(), reply,
                "the status cannot be read: " + printable(message.status().message()));
  return {std::move(reply), *std::move(message)};
}

template <typename Message>
void check_lifecycle(ProbeContext& probe, LentRegion& region, Action status,
                     const typename Message::RegionStatus& expected) {
  require_registered(probe, region.registration());
  for (const std::string& asked : {region.name(), std::string()}) {
    const auto [reply, message] = status_of<Message>(probe, status, asked);
    const auto listed = message.regions().find(region.name());
    const auto known_part = [](auto entry) {
      entry.DiscardUnknownFields();
      return entry.ShortDebugString();
    };
    probe.require(probe.rule(),
                  listed != message.regions().end() && known_part(listed->second) == known_part(expected),
                  reply, "the status lacks " + printable(expected.ShortDebugString()));
  }
  const transport::Reply unregistered = region.unregister();
  probe.require(probe.rule(), unregistered.succeeded(), unregistered,
                "expected success, got " + describe(unregistered));
  const auto [reply, message] = status_of<Message>(probe, status, "");
  probe.require(probe.rule(), !message.regions().contains(region.name()), reply,
                "the region is listed after it was unregistered");
}

void system_lifecycle(ProbeContext& probe) {
  const Sender send = sender_of(probe);
  const auto segment = or_skip(probe, backends::create_system_segment(kRegionStart + kRegionSize));
  LentRegion region(send, probe.transport(), Action::kSystemRegister, *segment, kRegionStart);
  inference::SystemSharedMemoryStatusResponse::RegionStatus expected;
  expected.set_name(region.name());
  expected.set_key(segment->handle());
  expected.set_offset(kRegionStart);
  expected.set_byte_size(kRegionSize);
  check_lifecycle<inference::SystemSharedMemoryStatusResponse>(probe, region, Action::kSystemStatus,
                                                               expected);
}

// Returns a device whose memory the server takes: a GPU, or else the simulated one that a mock shares.
std::unique_ptr<backends::Device> device_in_common(ProbeContext& probe, const Sender& send) {
  const auto registration_of = [&](const backends::SharedSegment& segment) {
    return LentRegion(send, probe.transport(), Action::kCudaRegister, segment, 0).registration();
  };
  if (auto gpus = backends::make_cuda_device(); gpus.ok()) {
    if (registration_of(*or_skip(probe, (*gpus)->create_segment(kRegionSize))).succeeded())
      return *std::move(gpus);
  }
  std::unique_ptr<backends::Device> simulated = backends::make_simulated_device();
  require_registered(probe, registration_of(*or_skip(probe, simulated->create_segment(kRegionSize))));
  return simulated;
}

// A server that opens a handle only when it is used takes a simulated one too, and then is right to fail.
void require_checked_handles(ProbeContext& probe, const Sender& send) {
  constexpr std::string_view kName = "oipcheck_no_such_memory";
  inference::CudaSharedMemoryRegisterRequest request;
  request.set_name(std::string(kName));
  request.set_raw_handle(std::string(backends::kIpcHandleBytes, '\0'));
  request.set_byte_size(kRegionSize);
  if (!send(extension_request(Action::kCudaRegister, request, probe.transport())).succeeded()) return;
  send(named_request(Action::kCudaUnregister, request.name(), "", probe.transport()));
  probe.skip("the server takes any handle, and there is no GPU here to make a real one");
}

void cuda_lifecycle(ProbeContext& probe) {
  const Sender send = sender_of(probe);
  const std::unique_ptr<backends::Device> device = device_in_common(probe, send);
  const auto segment = or_skip(probe, device->create_segment(kRegionSize));
  LentRegion region(send, probe.transport(), Action::kCudaRegister, *segment, 0);
  inference::CudaSharedMemoryStatusResponse::RegionStatus expected;
  expected.set_name(region.name());
  expected.set_byte_size(kRegionSize);
  check_lifecycle<inference::CudaSharedMemoryStatusResponse>(probe, region, Action::kCudaStatus, expected);
}

enum class Memory : std::uint8_t { kSystem, kCuda };

ProbeContext::Script every_tensor(std::size_t region_offset, std::size_t first_tensor_offset,
                                  Memory memory = Memory::kSystem) {
  return [=](ProbeContext& probe) {
    const Sender send = sender_of(probe);
    const RuleId rule = memory == Memory::kCuda ? RuleId("shm.cuda-tensors") : RuleId("shm.params");
    std::unique_ptr<backends::Device> cuda;
    if (memory == Memory::kCuda) cuda = device_in_common(probe, send);
    if (cuda && cuda->kind() == backends::DeviceKind::kSimulated) require_checked_handles(probe, send);
    const InferRequest request = naming_all_outputs(probe);
    const transport::Reply plain =
        probe.accept({.request = request, .if_refused = "infer.outputs-requested"});
    fixtures::SharedMemoryUse use{.offset = region_offset, .first_tensor_offset = first_tensor_offset};
    for (const Tensor& input : request.inputs) use.inputs.push_back(input.name);
    std::vector<fixtures::ExpectedTensor> expected;
    for (const Tensor& output : plain.response->outputs) {
      if (find_named(request.outputs, output.name) != nullptr)
        use.outputs.emplace_back(output.name, output.bytes.size());
      expected.push_back({.tensor = output, .tolerance = tolerance_of_replicas(output.datatype)});
    }
    const auto ask = [&] {
      SharedReply shared =
          or_skip(probe, send_through_shared_memory(send, probe.transport(), request, use, cuda.get()));
      if (!shared.registered) require_registered(probe, shared.reply);
      return std::move(shared.reply);
    };
    transport::Reply reply = ask();
    const auto compare = [&]() -> Findings {
      if (!reply.succeeded()) return {{.message = describe(reply)}};
      if (!reply.response.ok()) return {{.message = printable(reply.response.status().message())}};
      return compare_tensors(expected, reply.response->outputs, "output", {});
    };
    Findings differences = compare();
    if (!differences.empty()) {
      const NameSet steady = outputs_that_repeat(output_names_of(plain), probe, request, plain);
      // An output that varies may also have outgrown its part of the region.
      if (steady.size() < expected.size() && (steady.empty() || !reply.response.ok()))
        probe.skip("the model is not deterministic");
      for (fixtures::ExpectedTensor& output : expected)
        output.any_contents = !steady.contains(output.tensor.name);
      differences = compare();
    }
    for (int turn = 1; turn < kSightings && !differences.empty() && reply.succeeded(); ++turn) {
      reply = ask();
      differences = compare();
    }
    probe.check(reply);
    probe.applied(rule);
    if (differences.empty()) return;
    differences.front().message.insert(0, "through shared memory: ");
    probe.fail(rule, differences.front(), reply);
  };
}

// The first input is in a region, but for what `spoil` does.
ProbeContext::Script refused(const char* what, void (*spoil)(Tensor& input, const std::string& bytes)) {
  return [=](ProbeContext& probe) {
    const Sender send = sender_of(probe);
    InferRequest request = probe.plain();
    Tensor& input = request.inputs.front();
    if (input.bytes.empty()) probe.does_not_apply("the first input is empty");
    const std::string bytes = std::exchange(input.bytes, {});
    const auto segment = or_skip(probe, backends::create_system_segment(bytes.size()));
    if (const Status written = segment->write(0, bytes); !written.ok()) probe.skip(written.message());
    const LentRegion region(send, probe.transport(), Action::kSystemRegister, *segment, 0);
    require_registered(probe, region.registration());
    input.parameters[kRegionName] = region.name();
    input.parameters[kRegionBytes] = static_cast<std::int64_t>(bytes.size());
    spoil(input, bytes);
    probe.expect_refusal(request, what, probe.rule());
  };
}

}  // namespace

void add_shared_memory_probes(Probes& probes) {
  constexpr std::size_t kGap = 24;
  const auto drop_size = [](Tensor& input, const std::string& /*bytes*/) {
    input.parameters.erase(kRegionBytes);
  };
  const auto keep_data = [](Tensor& input, const std::string& bytes) { input.bytes = bytes; };
  probes.insert(
      probes.end(),
      {
          {"shm.system-lifecycle", "one-region", transport::kEachTransport, system_lifecycle, false,
           kSystemMemoryExtension},
          {"shm.cuda-lifecycle", "one-region", transport::kEachTransport, cuda_lifecycle, false,
           kCudaMemoryExtension},
          {"shm.cuda-tensors", "no-offset", transport::kEveryForm, every_tensor(0, 0, Memory::kCuda), true,
           kCudaMemoryExtension},
          {"shm.cuda-tensors", "tensor-offset", transport::kEveryForm, every_tensor(0, kGap, Memory::kCuda),
           true, kCudaMemoryExtension},
          {"shm.params", "no-offsets", transport::kEveryForm, every_tensor(0, 0), true,
           kSystemMemoryExtension},
          {"shm.params", "both-offsets", transport::kEveryForm, every_tensor(kRegionStart, kGap), true,
           kSystemMemoryExtension},
          {"shm.params", "region-alone", transport::kEachTransport,
           refused("a region with no byte size", drop_size), true, kSystemMemoryExtension},
          {"shm.no-inline-data", "outputs", transport::kEveryForm, every_tensor(0, 0), true,
           kSystemMemoryExtension},
          {"shm.no-inline-data", "input", transport::kEachTransport,
           refused("an input with both data and a region", keep_data), true, kSystemMemoryExtension},
      });
}

}  // namespace oipcheck::conformance
