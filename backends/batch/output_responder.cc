#include "backends/batch/output_responder.h"

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

Result<Shape> ragged_shape(const ModelRequest& request, Shape shape, std::string_view source_input) {
  const TensorView* source = find_named(request.inputs, source_input);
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

OutputResponder::OutputResponder(std::span<const ModelRequest> requests, bool batched, Stream& stream,
                                 PinnedPool& pool)
    : requests_(requests),
      batched_(batched),
      stream_(stream),
      pool_(pool),
      responses_(requests.size()),
      copier_(stream, pool, requests.size()) {}

void OutputResponder::add_output(const TensorView& tensor) {
  add(tensor, BufferRole::kOutput, [this](const TensorView& source) { return split_batch(source); });
}

void OutputResponder::add_state(const TensorView& tensor) {
  add(tensor, BufferRole::kState, [this](const TensorView& source) { return split_batch(source); });
}

void OutputResponder::add_ragged_output(const TensorView& tensor, const Shape& declared,
                                        std::string_view source_input) {
  add(tensor, BufferRole::kOutput, [&](const TensorView& source) {
    std::vector<Shape> shapes;
    for (const ModelRequest& request : requests_) {
      auto shape = ragged_shape(request, declared, source_input);
      if (!shape.ok()) return Split(requests_.size(), shape.status());
      shapes.push_back(*std::move(shape));
    }
    return split_by_shapes(source, shapes);
  });
}

Split OutputResponder::split_batch(const TensorView& tensor) const {
  if (!batched_) return Split(requests_.size(), split_by_shapes(tensor, {&tensor.shape, 1}).front());
  std::vector<std::int64_t> rows;
  rows.reserve(requests_.size());
  for (const ModelRequest& request : requests_) rows.push_back(request.rows);
  return split_by_rows(tensor, rows);
}

void OutputResponder::add(const TensorView& tensor, BufferRole role, const Splitter& splitter) {
  std::vector<std::size_t> receivers;
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (copier_.status(i).ok() && (role == BufferRole::kState || requests_[i].wants(tensor.name)))
      receivers.push_back(i);
  }
  if (receivers.empty()) return;

  const Result<TensorView> source = make_splittable(tensor);
  const Split split = source.ok() ? splitter(*source) : Split(requests_.size(), source.status());
  std::vector<Piece> pieces;
  for (const std::size_t i : receivers) {
    const Result<View> target = split[i].ok() ? add_buffer(i, tensor, role, *split[i]) : split[i].status();
    if (target.ok()) {
      pieces.push_back({i, source->memory.subview(split[i]->offset, split[i]->size), *target});
    } else {
      copier_.fail(i, target.status().within(fmt::format(
                          "{} {}", role == BufferRole::kState ? "state" : "output", cite(tensor.name))));
    }
  }
  copier_.start(pieces, Direction::kScatter);
}

// Only the host can find where BYTES elements end, so such a tensor is brought there first.
Result<TensorView> OutputResponder::make_splittable(const TensorView& tensor) {
  if (tensor.datatype != DataType::kBytes || !tensor.memory.location.on_gpu()) return tensor;
  // This wait must not stand in for the one that earlier tensors need: they could miss its error.
  copier_.finish();
  const View host = writable_view_of(host_copies_.emplace_back(tensor.memory.size, '\0'));
  const Piece whole{0, tensor.memory, host};
  BatchCopier download(stream_, pool_, 1);
  download.start({&whole, 1}, Direction::kScatter);
  download.finish();
  OIP_TRY(download.status(0));
  return TensorView{tensor.name, tensor.datatype, tensor.shape, host};
}

Result<View> OutputResponder::add_buffer(std::size_t request, const TensorView& tensor, BufferRole role,
                                         const Slice& slice) {
  OIP_ASSIGN(Buffer buffer,
             requests_[request].allocate({role, tensor.name, slice.size, tensor.memory.location}));
  const View view = buffer.view();
  if (view.size != slice.size)
    return internal_error("asked for {} bytes and was granted {}", slice.size, view.size);
  ModelResponse& response = responses_[request];
  (role == BufferRole::kState ? response.states : response.outputs)
      .push_back({tensor.name, tensor.datatype, slice.shape, std::move(buffer)});
  return view;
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

}  // namespace oipcheck
