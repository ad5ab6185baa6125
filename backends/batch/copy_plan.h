#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/memory/memory.h"

namespace oipcheck {

// One request's share of a batched tensor, on its way in or out.
struct Piece {
  std::size_t request = 0;
  ConstView from;
  View to;
};

// Scatter reads the batched tensor and gather writes it.
enum class Direction : std::uint8_t { kScatter, kGather };

// Pieces that travel together. A run that is not staged has one piece.
struct Run {
  std::vector<Piece> pieces;
  std::size_t size_bytes = 0;
  bool staged = false;
};

// A GPU cannot reach pageable memory by DMA, so such a copy is faster by way of pinned memory.
bool wants_staging(Location from, Location to);

// Drops empty pieces, and merges those that want staging and touch in the batched tensor.
std::vector<Run> plan_copies(std::span<const Piece> pieces, Direction direction);

}  // namespace oipcheck
