#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define OIP_HOST_DEVICE __host__ __device__
#else
#define OIP_HOST_DEVICE
#endif

// The body of the scatter/gather kernel. The simulated device runs it too, so that its index arithmetic is
// checked with no GPU. This header is C++17, for nvcc.
namespace oipcheck::backends {

// So many fit the 4 KiB of parameters that a launch can always carry.
inline constexpr unsigned kMaxKernelCopies = 128;
inline constexpr unsigned kKernelThreads = 256;
inline constexpr unsigned kLoadsInFlight = 4;
inline constexpr unsigned kWidestWordBytes = 16;
// What one block of threads copies.
inline constexpr unsigned kTileBytes = kKernelThreads * kLoadsInFlight * kWidestWordBytes;

// Travels by value with the launch, so there is nothing to upload or keep alive.
struct CopyTable {
  struct Entry {
    const char* from;
    char* to;
    std::size_t size;
  };

  Entry entries[kMaxKernelCopies];
  unsigned tile_ends[kMaxKernelCopies];  // The tiles of this entry and all before it.
  unsigned count = 0;

  unsigned tile_count() const { return count == 0 ? 0 : tile_ends[count - 1]; }
};

static_assert(sizeof(CopyTable) <= 4096);

// From at most kMaxKernelCopies pairs of views.
template <typename Copies>
CopyTable table_of(const Copies& copies) {
  CopyTable table{};
  for (const auto& copy : copies) {
    const auto tiles = static_cast<unsigned>((copy.from.size + kTileBytes - 1) / kTileBytes);
    table.tile_ends[table.count] = table.tile_count() + tiles;
    table.entries[table.count++] = {copy.from.data, copy.to.data, copy.from.size};
  }
  return table;
}

// A copy can go in words of any width that divides this.
OIP_HOST_DEVICE inline std::uintptr_t skew_of(const char* from, const char* to) {
  return reinterpret_cast<std::uintptr_t>(from) - reinterpret_cast<std::uintptr_t>(to);
}

template <typename Part, std::size_t kParts = 1>
struct __attribute__((aligned(sizeof(Part) * kParts), may_alias)) Word {
  Part parts[kParts];
};

// Both pointers are equally far from a word boundary. The bytes outside whole words go one to a thread.
template <typename W>
OIP_HOST_DEVICE inline void copy_as_words(const char* from, char* to, unsigned size, unsigned thread) {
  constexpr unsigned kWidth = sizeof(W);
  const auto to_boundary = static_cast<unsigned>((0 - reinterpret_cast<std::uintptr_t>(to)) % kWidth);
  const unsigned head = to_boundary < size ? to_boundary : size;
  const unsigned words = (size - head) / kWidth;
  const unsigned tail = head + words * kWidth;
  if (thread < head) to[thread] = from[thread];
  if (tail + thread < size) to[tail + thread] = from[tail + thread];

  const W* const source = reinterpret_cast<const W*>(from + head);
  W* const target = reinterpret_cast<W*>(to + head);
  for (unsigned first = thread; first < words; first += kKernelThreads * kLoadsInFlight) {
    // All loads before any store, so that their latencies overlap.
    W held[kLoadsInFlight]{};
    for (unsigned i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * kKernelThreads < words) held[i] = source[first + i * kKernelThreads];
    }
    for (unsigned i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * kKernelThreads < words) target[first + i * kKernelThreads] = held[i];
    }
  }
}

// One thread's share of one tile.
OIP_HOST_DEVICE inline void copy_tile(const CopyTable& table, unsigned tile, unsigned thread) {
  unsigned index = 0;
  for (unsigned last = table.count - 1; index < last;) {
    const unsigned middle = (index + last) / 2;
    if (table.tile_ends[middle] > tile) {
      last = middle;
    } else {
      index = middle + 1;
    }
  }
  const CopyTable::Entry& entry = table.entries[index];
  const std::size_t offset = std::size_t{tile - (index == 0 ? 0 : table.tile_ends[index - 1])} * kTileBytes;
  const unsigned size =
      entry.size - offset < kTileBytes ? static_cast<unsigned>(entry.size - offset) : kTileBytes;
  const char* const from = entry.from + offset;
  char* const to = entry.to + offset;

  const std::uintptr_t skew = skew_of(from, to);
  if (skew % 16 == 0) {
    copy_as_words<Word<std::uint32_t, 4>>(from, to, size, thread);
  } else if (skew % 8 == 0) {
    copy_as_words<Word<std::uint64_t>>(from, to, size, thread);
  } else if (skew % 4 == 0) {
    copy_as_words<Word<std::uint32_t>>(from, to, size, thread);
  } else if (skew % 2 == 0) {
    copy_as_words<Word<std::uint16_t>>(from, to, size, thread);
  } else {
    copy_as_words<Word<std::uint8_t>>(from, to, size, thread);
  }
}

// The whole grid, on the calling thread. Backwards, since a GPU promises no order.
inline void run_copy_kernel_on_host(const CopyTable& table) {
  for (unsigned tile = table.tile_count(); tile-- > 0;) {
    for (unsigned thread = kKernelThreads; thread-- > 0;) copy_tile(table, tile, thread);
  }
}

}  // namespace oipcheck::backends
