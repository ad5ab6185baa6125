#include "backends/batch/input_collector.h"

#include "backends/batch/batch_copier.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// The sums cannot overflow: they count rows of one batch, or bytes and elements that are in memory.
Result<PlacedTensor> allocate_joined(std::span<const ModelRequest> requests, std::size_t input,
                                     const CollectOptions& options, Device& device) {
  const TensorView& first = requests.front().inputs[input];
  std::size_t size_bytes = 0;
  std::int64_t rows = 0;
  std::int64_t elements = 0;
  for (const ModelRequest& request : requests) {
    OIP_ASSIGN(const std::size_t count, element_count(request.inputs[input].shape));
    size_bytes += request.inputs[input].memory.size;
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
                               Device& device, Stream& stream, PinnedPool& pool) {
  CollectedInputs collected;
  BatchCopier copier(stream, pool, requests.size());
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
      const ConstView source = requests[i].inputs[input].memory;
      pieces.push_back({i, source, target.subview(offset, source.size)});
      offset += source.size;
    }
    copier.start(pieces, Direction::kGather);
  }
  copier.finish();
  for (std::size_t i = 0; i < requests.size(); ++i) collected.statuses.push_back(copier.status(i));
  return collected;
}

}  // namespace oipcheck
