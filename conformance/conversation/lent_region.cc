#include "conformance/conversation/lent_region.h"

#include <random>

#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "oip_extensions.pb.h"

namespace oipcheck::conformance {
namespace {

// So that bytes which the server never wrote do not pass for zeros.
constexpr char kUnwritten = '\xa5';

struct Slot {
  std::string name;
  std::size_t offset;
  std::size_t size;
};

void point_at(const Slot& slot, const std::string& region, Parameters& parameters) {
  parameters[kRegionName] = region;
  parameters[kRegionBytes] = static_cast<std::int64_t>(slot.size);
  if (slot.offset > 0) parameters[kRegionOffset] = static_cast<std::int64_t>(slot.offset);
}

// The start of `room`, as far as the tensor's shape reaches.
Status take_bytes(std::string room, Tensor& output) {
  OIP_ASSIGN(std::size_t size, min_byte_size(output.datatype, output.shape));
  for (std::size_t left = size / sizeof(std::uint32_t), at = 0;
       output.datatype == DataType::kBytes && left > 0 && size <= room.size(); --left) {
    const std::size_t length = load<std::uint32_t>(std::string_view(room).substr(at));
    size += length;
    at += sizeof(std::uint32_t) + length;
  }
  if (size > room.size())
    return invalid_argument("output {} does not fit the {} set aside for it", cite(output.name),
                            count_of(room.size(), "byte"));
  room.resize(size);
  output.bytes = std::move(room);
  output.parameters.clear();
  return {};
}

Status read_back(const backends::SharedSegment& segment, std::size_t region_offset,
                 std::span<const Slot> slots, InferResponse& response) {
  for (const Slot& slot : slots) {
    Tensor* output = find_named(response.outputs, slot.name);
    if (output == nullptr) continue;
    OIP_ASSIGN(std::string room, segment.read(region_offset + slot.offset, slot.size));
    OIP_TRY(take_bytes(std::move(room), *output));
  }
  return {};
}

}  // namespace

LentRegion::LentRegion(Sender send, Transport transport, Action registering,
                       const backends::SharedSegment& segment, std::size_t offset)
    : send_(std::move(send)), transport_(transport), cuda_(registering == Action::kCudaRegister) {
  std::random_device random;
  name_ = fmt::format("oipcheck_{:08x}{:08x}", random(), random());
  inference::SystemSharedMemoryRegisterRequest system;
  system.set_name(name_);
  system.set_key(cuda_ ? "" : segment.handle());
  system.set_offset(offset);
  system.set_byte_size(segment.size_bytes() - offset);
  inference::CudaSharedMemoryRegisterRequest cuda;
  cuda.set_name(name_);
  cuda.set_raw_handle(segment.handle());
  cuda.set_byte_size(segment.size_bytes());
  registration_ = send_(cuda_ ? extension_request(registering, cuda, transport)
                              : extension_request(registering, system, transport));
  registered_ = registration_.succeeded();
}

LentRegion::~LentRegion() {
  try {
    if (registered_) unregister();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
}

transport::Reply LentRegion::unregister() {
  registered_ = false;
  return send_(
      named_request(cuda_ ? Action::kCudaUnregister : Action::kSystemUnregister, name_, "", transport_));
}

Result<SharedReply> send_through_shared_memory(const Sender& send, Transport transport, InferRequest request,
                                               const fixtures::SharedMemoryUse& use, backends::Device* cuda) {
  std::string contents(use.first_tensor_offset, kUnwritten);
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  for (Tensor& input : request.inputs) {
    if (std::ranges::count(use.inputs, input.name) == 0) continue;
    inputs.push_back({input.name, contents.size(), input.bytes.size()});
    contents += std::exchange(input.bytes, {});
  }
  for (const auto& [name, size] : use.outputs) {
    outputs.push_back({name, contents.size(), size});
    contents.append(size, kUnwritten);
  }
  // A server cannot map an empty region.
  if (contents.empty()) contents += kUnwritten;
  // Triton 2.51 adds a region's offset twice, and would crash if that led out of the region.
  contents.append(use.offset, kUnwritten);
  const std::size_t size_bytes = use.offset + contents.size();
  OIP_ASSIGN(const auto segment, cuda != nullptr ? cuda->create_segment(size_bytes)
                                                 : backends::create_system_segment(size_bytes));
  OIP_TRY(segment->write(use.offset, contents));

  const LentRegion region(send, transport, cuda != nullptr ? Action::kCudaRegister : Action::kSystemRegister,
                          *segment, use.offset);
  if (!region.registration().succeeded()) return SharedReply{region.registration(), false};
  for (const Slot& slot : inputs)
    point_at(slot, region.name(), find_named(request.inputs, slot.name)->parameters);
  for (const Slot& slot : outputs)
    point_at(slot, region.name(), find_named(request.outputs, slot.name)->parameters);
  transport::Reply reply = send(request);
  OIP_ASSIGN(std::string after, segment->read(use.offset, contents.size()));
  for (const Slot& slot : outputs) after.replace(slot.offset, slot.size, contents, slot.offset, slot.size);
  if (after != contents && reply.response.ok())
    reply.response = invalid_argument("byte {} of the region was written, which belongs to no output",
                                      std::ranges::mismatch(after, contents).in1 - after.begin());
  if (const Status status =
          reply.response.ok() ? read_back(*segment, use.offset, outputs, *reply.response) : Status();
      !status.ok())
    reply.response = status;
  return SharedReply{std::move(reply)};
}

std::string takes_no_region(const transport::Reply& registration) {
  return fmt::format("the server takes no shared memory from here ({})",
                     transport::status_text(registration.status, registration.asked.transport));
}

}  // namespace oipcheck::conformance
