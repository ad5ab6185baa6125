#include "backends/batch/input_collector.h"

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// One wrong length would shift the rows of all later requests. BYTES lengths may be on a GPU, out of reach.
Status check_length(const InputView& input) {
  return input.datatype == DataType::kBytes
             ? Status()
             : check_byte_size(input.datatype, input.shape, input.size_bytes());
}

// The sums cannot overflow: they count rows of one batch, or bytes and elements that are in memory.
Result<PlacedTensor> allocate_joined(std::span<const ModelRequest> requests, std::size_t input,
                                     const CollectOptions& options, Device& device) {
  const InputView& first = requests.front().inputs[input];
  std::size_t size_bytes = 0;
  std::int64_t rows = 0;
  std::int64_t elements = 0;
  for (const ModelRequest& request : requests) {
    OIP_ASSIGN(const std::size_t count, element_count(request.inputs[input].shape));
    size_bytes += request.inputs[input].size_bytes();
    rows += request.rows;
    elements += static_cast<std::int64_t>(count);
  }
  PlacedTensor joined{first.name, first.datatype, first.shape};
  if (std::ranges::count(options.ragged_inputs, first.name) > 0) {
    joined.shape = {elements};
  } else if (options.batched) {
    joined.shape.at(0) = rows;
  }
  OIP_TRY(element_count(joined.shape).status());
  OIP_ASSIGN(joined.buffer, device.allocate(options.destination, size_bytes));
  return joined;
}

}  // namespace

CollectedInputs collect_inputs(std::span<const ModelRequest> requests, const CollectOptions& options,
                               Device& device, CopyContext context) {
  CollectedInputs collected;
  BatchCopier copier(context, requests.size());
  for (std::size_t input = 0; input < requests.front().inputs.size(); ++input) {
    auto joined = allocate_joined(requests, input, options, device);
    if (!joined.ok()) {
      const Status error = joined.status().within("input " + cite(requests.front().inputs[input].name));
      for (std::size_t i = 0; i < requests.size(); ++i) copier.fail(i, error);
      break;
    }
    const View target = collected.tensors.emplace_back(*std::move(joined)).buffer.view();
    std::vector<Piece> pieces;
    std::size_t offset = 0;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const InputView& tensor = requests[i].inputs[input];
      if (const Status status = check_length(tensor); !status.ok())
        copier.fail(i, status.within("input " + cite(tensor.name)));
      for (const ConstView& buffer : tensor.buffers) {
        pieces.push_back({i, buffer, target.subview(offset, buffer.size)});
        offset += buffer.size;
      }
    }
    copier.start(pieces, Direction::kGather);
  }
  copier.finish();
  for (std::size_t i = 0; i < requests.size(); ++i) collected.statuses.push_back(copier.status(i));
  return collected;
}

}  // namespace oipcheck::backends
