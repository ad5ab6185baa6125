#pragma once

#include "backends/cudart/runtime.h"

// These functions keep CUDA's rules of order between streams. Hold the runtime's mutex.
namespace oipcheck::backends::cudart {

// Returns null, and makes a report, if the handle is not that of a live stream. The result is valid until the
// next wait.
Stream* find_stream(StreamHandle handle);

StreamHandle add_stream(unsigned flags, int priority);

// Queues work behind all that it must follow. If work runs at once, this waits.
Point submit(Stream& stream, Work work);

// Returns the point behind all that work which is queued on the stream now would follow.
Point end_of(Stream& stream);

// Returns the ends of a GPU's streams, or of all streams.
std::vector<Point> ends_of_streams(std::optional<int> gpu);

// Runs the work before a point in a moment, even if nobody waits for it.
void run_soon(Point point);

}  // namespace oipcheck::backends::cudart
