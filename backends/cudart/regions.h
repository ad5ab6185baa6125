#pragma once

#include "backends/cudart/runtime.h"

// These functions say what memory an address lies in, and whether a copy or a kernel may use it. Hold the
// runtime's mutex.
namespace oipcheck::backends::cudart {

// A region is the part of a block that the program may use.
struct Region {
  ConstView view;
  char* bytes = nullptr;  // The first byte of `view` is really here.
  bool is_freed = false;
  const Loan* loan = nullptr;
  const Allocation* allocation = nullptr;

  char* bytes_at(const void* address) const {
    return bytes + (static_cast<const char*>(address) - view.data);
  }
  // Returns a text such as "output 'Y' of request 1 of 2, in gpu memory".
  std::string title() const;
};

// Returns nothing for pageable memory that the simulation does not know. An address that has only just missed
// a region finds it too.
std::optional<Region> find_region(const void* address);

Location location_of(const void* address);
// Returns the place where the byte at an address really is.
char* bytes_at(const void* address);

// Returns what is wrong with a use of some bytes. The text goes on from its subject, as in "writes 4 bytes
// ...".
std::optional<CudaReport> check_use(const Region& region, ConstView used, bool writes);

}  // namespace oipcheck::backends::cudart
