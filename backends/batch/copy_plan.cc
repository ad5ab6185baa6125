#include "backends/batch/copy_plan.h"

#include <algorithm>

namespace oipcheck::backends {
namespace {

// Between two GPUs, so many pieces this small are quicker through pinned memory, where kernels reach them.
constexpr std::size_t kMinRelayedPieces = 8;
constexpr std::size_t kMaxRelayedPieceBytes = std::size_t{32} << 10;
// Each chunk costs a wait, so a pool that allows only many tiny ones is not used.
constexpr std::size_t kTinyChunkBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxTinyChunks = 16;

// A GPU cannot reach pageable memory by DMA.
bool joins_gpu_and_pageable(const Piece& piece) {
  return (piece.from.location.on_gpu() && piece.to.location == kCpu) ||
         (piece.from.location == kCpu && piece.to.location.on_gpu());
}

bool same_route(const Piece& first, const Piece& second) {
  return first.from.location == second.from.location && first.to.location == second.to.location;
}

bool touch_in_batch(const Piece& first, const Piece& second, Direction direction) {
  return direction == Direction::kScatter ? first.from.end() == second.from.data
                                          : first.to.end() == second.to.data;
}

void add(const Piece& piece, Transfer& transfer) {
  transfer.pieces.push_back(piece);
  transfer.size_bytes += piece.from.size;
}

std::vector<Transfer> adjacent_runs(std::span<const Piece> pieces, Direction direction) {
  std::vector<Transfer> runs;
  const Piece* last = nullptr;
  for (const Piece& piece : pieces) {
    if (piece.from.size == 0) continue;
    if (last == nullptr || !same_route(*last, piece) || !touch_in_batch(*last, piece, direction))
      runs.push_back({.staged = joins_gpu_and_pageable(piece)});
    add(piece, runs.back());
    last = &piece;
  }
  return runs;
}

std::vector<Transfer> whole_routes(std::span<const Piece> pieces) {
  std::vector<Transfer> routes;
  for (const Piece& piece : pieces) {
    if (piece.from.size == 0) continue;
    auto route =
        std::ranges::find_if(routes, [&](const Transfer& any) { return same_route(any.pieces[0], piece); });
    if (route == routes.end()) {
      route = routes.emplace(route);
      route->pieces.reserve(pieces.size());
    }
    add(piece, *route);
  }
  return routes;
}

bool gains_by_staging(const Transfer& route) {
  const Piece& first = route.pieces.front();
  const bool two_gpus =
      first.from.location.on_gpu() && first.to.location.on_gpu() && first.from.location != first.to.location;
  return joins_gpu_and_pageable(first) || (two_gpus && route.pieces.size() >= kMinRelayedPieces &&
                                           route.size_bytes / route.pieces.size() <= kMaxRelayedPieceBytes);
}

// Zero if the pool is of no use. Two chunks must fit it, or the bus and the host could not both be busy.
std::size_t chunk_bytes_for(std::size_t size_bytes, const CopyOptions& options,
                            std::size_t pool_capacity_bytes) {
  if (size_bytes <= std::min(options.chunk_bytes, pool_capacity_bytes)) return size_bytes;
  const std::size_t half_the_pool = pool_capacity_bytes / 2;
  if (options.chunk_bytes <= half_the_pool) return options.chunk_bytes;
  return half_the_pool >= kTinyChunkBytes || size_bytes <= half_the_pool * kMaxTinyChunks ? half_the_pool : 0;
}

void append_chunks(const Transfer& route, std::size_t chunk_bytes, std::vector<Transfer>& transfers) {
  transfers.push_back({.staged = true});
  for (const Piece& piece : route.pieces) {
    for (std::size_t offset = 0; offset < piece.from.size;) {
      if (transfers.back().size_bytes == chunk_bytes) {
        transfers.back().chunk_follows = true;
        transfers.push_back({.staged = true});
      }
      const std::size_t size = std::min(piece.from.size - offset, chunk_bytes - transfers.back().size_bytes);
      add({piece.request, piece.from.subview(offset, size), piece.to.subview(offset, size)},
          transfers.back());
      offset += size;
    }
  }
}

}  // namespace

std::vector<Transfer> plan_transfers(std::span<const Piece> pieces, Direction direction,
                                     const CopyOptions& options, std::size_t pool_capacity_bytes) {
  if (!options.tuned()) return adjacent_runs(pieces, direction);
  std::vector<Transfer> routes = whole_routes(pieces);
  // The host does its own copies last, while the GPU is busy.
  std::ranges::stable_partition(routes, [](const Transfer& route) {
    return involves_gpu(route.pieces[0].from.location, route.pieces[0].to.location);
  });
  std::vector<Transfer> transfers;
  for (Transfer& route : routes) {
    const std::size_t chunk_bytes =
        gains_by_staging(route) ? chunk_bytes_for(route.size_bytes, options, pool_capacity_bytes) : 0;
    route.staged = chunk_bytes > 0;
    if (route.staged && chunk_bytes < route.size_bytes) {
      append_chunks(route, chunk_bytes, transfers);
    } else {
      transfers.push_back(std::move(route));
    }
  }
  return transfers;
}

StagedLegs legs_through(View block, Transfer transfer, Direction direction) {
  StagedLegs legs{{transfer.pieces, direction == Direction::kScatter},
                  {std::move(transfer.pieces), direction == Direction::kGather}};
  std::size_t offset = 0;
  for (std::size_t i = 0; i < legs.inward.pieces.size(); ++i) {
    const View slot = block.subview(offset, legs.inward.pieces[i].from.size);
    legs.inward.pieces[i].to = slot;
    legs.outward.pieces[i].from = slot;
    offset += slot.size;
  }
  return legs;
}

}  // namespace oipcheck::backends
