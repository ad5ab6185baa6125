#include "backends/batch/output_responder.h"

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

Result<Shape> ragged_shape(const ModelRequest& request, Shape shape, std::string_view source_input) {
  const InputView* source = find_named(request.inputs, source_input);
  if (source == nullptr) return internal_error("its source input {} is missing", cite(source_input));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kAnySize) continue;
    if (axis >= source->shape.size())
      return internal_error("its source input {} has no axis {}", cite(source_input), axis);
    shape[axis] = source->shape[axis];
  }
  return shape;
}

}  // namespace

OutputResponder::OutputResponder(std::span<const ModelRequest> requests, bool batched, CopyContext context)
    : requests_(requests),
      batched_(batched),
      context_(context),
      responses_(requests.size()),
      copier_(context, requests.size()) {}

void OutputResponder::add_output(const TensorView& tensor) {
  add(tensor, BufferRole::kOutput, [this](const TensorView& source) { return split_batch(source); });
}

void OutputResponder::add_state(const TensorView& tensor) {
  add(tensor, BufferRole::kState, [this](const TensorView& source) { return split_batch(source); });
}

void OutputResponder::add_ragged_output(const TensorView& tensor, const Shape& declared,
                                        std::string_view source_input) {
  std::vector<Shape> shapes;
  add(tensor, BufferRole::kOutput, [&](const TensorView& source) -> Shares {
    for (const ModelRequest& request : requests_) {
      auto shape = ragged_shape(request, declared, source_input);
      if (!shape.ok()) return {{.error = shape.status()}};
      shapes.push_back(*std::move(shape));
    }
    return {split_by_shapes(source, shapes), [&shapes](std::size_t request) { return shapes[request]; }};
  });
}

OutputResponder::Shares OutputResponder::split_batch(const TensorView& tensor) const {
  if (!batched_) {
    const Result<Shape> shape = checked_shape(tensor);
    if (!shape.ok()) return {{.error = shape.status()}};
    return {{.slices = std::vector(requests_.size(), Slice{0, tensor.memory.size})},
            [whole = *shape](std::size_t /*request*/) { return whole; }};
  }
  std::vector<std::int64_t> rows;
  rows.reserve(requests_.size());
  for (const ModelRequest& request : requests_) rows.push_back(request.rows);
  return {split_by_rows(tensor, rows), [this, &tensor](std::size_t request) {
            Shape shape = tensor.shape;
            shape[0] = requests_[request].rows;
            return shape;
          }};
}

void OutputResponder::add(const TensorView& tensor, BufferRole role, const Splitter& splitter) {
  std::vector<std::size_t> receivers;
  receivers.reserve(requests_.size());
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (copier_.status(i).ok() && (role == BufferRole::kState || requests_[i].wants(tensor.name)))
      receivers.push_back(i);
  }
  if (receivers.empty()) return;

  const Result<TensorView> source = make_splittable(tensor);
  const Shares shares = source.ok() ? splitter(*source) : Shares{{.error = source.status()}};
  std::vector<Piece> pieces;
  pieces.reserve(receivers.size());
  for (const std::size_t i : receivers) {
    const Status status =
        i < shares.split.slices.size() ? add_piece(i, *source, role, shares, pieces) : shares.split.error;
    if (status.ok()) continue;
    const char* const kind = role == BufferRole::kState ? "state" : "output";
    copier_.fail(i, status.within(fmt::format("{} {}", kind, cite(tensor.name))));
  }
  copier_.start(pieces, Direction::kScatter);
}

// Only the host can find where BYTES elements end, so it must have them, and have them now.
Result<TensorView> OutputResponder::make_splittable(const TensorView& tensor) {
  const bool readable = !tensor.memory.location.on_gpu() && !context_.options.all_on_stream();
  if (tensor.datatype != DataType::kBytes || readable) return tensor;
  // The download's wait must not stand in for the one that earlier tensors need: they could miss its error.
  copier_.finish();
  OIP_ASSIGN(host_copies_.emplace_back(), allocate_cpu(tensor.memory.size));
  const Piece whole{0, tensor.memory, host_copies_.back().view()};
  BatchCopier download(context_, 1);
  download.start({&whole, 1}, Direction::kScatter);
  download.finish();
  OIP_TRY(download.status(0));
  return TensorView{tensor.name, tensor.datatype, tensor.shape, whole.to};
}

Status OutputResponder::add_piece(std::size_t request, const TensorView& source, BufferRole role,
                                  const Shares& shares, std::vector<Piece>& pieces) {
  const Slice& slice = shares.split.slices[request];
  OIP_ASSIGN(Buffer buffer,
             requests_[request].allocate({role, source.name, slice.size, source.memory.location}));
  const View view = buffer.view();
  if (view.size != slice.size)
    return internal_error("asked for {} bytes and was granted {}", slice.size, view.size);
  ModelResponse& response = responses_[request];
  (role == BufferRole::kState ? response.states : response.outputs)
      .push_back({source.name, source.datatype, shares.shape_of(request), std::move(buffer)});
  pieces.push_back({request, source.memory.subview(slice.offset, slice.size), view});
  return {};
}

std::vector<Result<ModelResponse>> OutputResponder::finish() && {
  copier_.finish();
  std::vector<Result<ModelResponse>> results;
  results.reserve(responses_.size());
  for (std::size_t i = 0; i < responses_.size(); ++i) {
    if (copier_.status(i).ok()) {
      results.emplace_back(std::move(responses_[i]));
    } else {
      results.emplace_back(copier_.status(i));
    }
  }
  return results;
}

}  // namespace oipcheck::backends
