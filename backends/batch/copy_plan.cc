#include "backends/batch/copy_plan.h"

namespace oipcheck {
namespace {

bool touch_in_batch(const Piece& first, const Piece& second, Direction direction) {
  return direction == Direction::kScatter ? first.from.end() == second.from.data
                                          : first.to.end() == second.to.data;
}

}  // namespace

bool wants_staging(Location from, Location to) {
  return (from.on_gpu() && to == kCpu) || (from == kCpu && to.on_gpu());
}

std::vector<Run> plan_copies(std::span<const Piece> pieces, Direction direction) {
  std::vector<Run> runs;
  for (const Piece& piece : pieces) {
    if (piece.from.size == 0) continue;
    const bool staged = wants_staging(piece.from.location, piece.to.location);
    const bool extends = staged && !runs.empty() && runs.back().staged &&
                         touch_in_batch(runs.back().pieces.back(), piece, direction);
    if (!extends) runs.push_back({.staged = staged});
    runs.back().pieces.push_back(piece);
    runs.back().size_bytes += piece.from.size;
  }
  return runs;
}

}  // namespace oipcheck
