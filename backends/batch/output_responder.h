#pragma once

#include <functional>
#include <list>
#include <span>
#include <vector>

#include "backends/batch/batch_copier.h"
#include "backends/batch/model_request.h"
#include "backends/batch/split.h"

namespace oipcheck::backends {

// Splits the tensors that a model made for a batch into one response per request. No response leaves before
// finish(), an error included, so nothing can write to one that has been sent.
// The requests and the memory of every added tensor must outlive the responder.
class [[nodiscard]] OutputResponder {
 public:
  // Without `batched`, tensors have no batch dimension and each request gets the whole of them.
  OutputResponder(std::span<const ModelRequest> requests, bool batched, CopyContext context);

  // Goes to the requests that asked for it. Only they can fail because of it.
  void add_output(const TensorView& tensor);

  // Goes to every request.
  void add_state(const TensorView& tensor);

  // An output that is the requests' elements end to end. A request's share has the shape `declared`,
  // batch dimension included, with each variable size taken from the same axis of its `source_input`.
  void add_ragged_output(const TensorView& tensor, const Shape& declared, std::string_view source_input);

  // One result per request, in order. No copy is pending afterwards.
  std::vector<Result<ModelResponse>> finish() &&;

 private:
  struct Shares {
    Split split;
    std::function<Shape(std::size_t request)> shape_of;
  };
  using Splitter = std::function<Shares(const TensorView&)>;

  Shares split_batch(const TensorView& tensor) const;
  void add(const TensorView& tensor, BufferRole role, const Splitter& splitter);
  Result<TensorView> make_splittable(const TensorView& tensor);
  Status add_piece(std::size_t request, const TensorView& source, BufferRole role, const Shares& shares,
                   std::vector<Piece>& pieces);

  std::span<const ModelRequest> requests_;
  bool batched_;
  CopyContext context_;
  std::vector<ModelResponse> responses_;
  std::list<Buffer> host_copies_;
  BatchCopier copier_;  // Last, so that it waits before the memory above is freed.
};

}  // namespace oipcheck::backends
