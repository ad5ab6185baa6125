#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/batch/copy_options.h"
#include "backends/memory/stream.h"

// How the pieces of one batched tensor travel: an input, an output, a state or a ragged output alike.
namespace oipcheck::backends {

// All or part of one request's share of a batched tensor.
struct Piece {
  std::size_t request = 0;
  ConstView from;
  View to;
};

// Scatter reads the batched tensor and gather writes it.
enum class Direction : std::uint8_t { kScatter, kGather };

// Pieces on one route that travel together, directly or end to end in one staging block.
struct Transfer {
  std::vector<Piece> pieces;
  std::size_t size_bytes = 0;
  bool staged = false;
  bool chunk_follows = false;  // The next transfer continues this one.
};

// Drops empty pieces. The others are in the order of the batched tensor.
std::vector<Transfer> plan_transfers(std::span<const Piece> pieces, Direction direction,
                                     const CopyOptions& options, std::size_t pool_capacity_bytes);

// One hop of a transfer.
struct Leg {
  std::vector<Piece> pieces;
  // Between the batched tensor and a staging block. Requests' buffers may touch as well, but they are
  // separate allocations, which one CUDA copy cannot span.
  bool may_merge = false;
};

struct StagedLegs {
  Leg inward;
  Leg outward;
};

StagedLegs legs_through(View block, Transfer transfer, Direction direction);

}  // namespace oipcheck::backends
