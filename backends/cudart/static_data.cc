#include "backends/cudart/static_data.h"

#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

namespace oipcheck::backends::cudart {
namespace {

constexpr std::size_t kBytesReadOfAnObject = 512;

// The address may be no address at all, so the kernel does the reading.
std::vector<std::uintptr_t> words_at(std::uintptr_t address, std::size_t size_bytes) {
  std::vector<std::uintptr_t> words(size_bytes / sizeof(std::uintptr_t));
  const iovec to{words.data(), words.size() * sizeof(std::uintptr_t)};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec from{reinterpret_cast<void*>(address - address % sizeof address), to.iov_len};
  words.resize(std::max<ssize_t>(process_vm_readv(getpid(), &to, 1, &from, 1, 0), 0) / sizeof address);
  return words;
}

struct Search {
  std::uintptr_t address;
  std::set<std::uintptr_t> words;
};

int search_library(dl_phdr_info* library, std::size_t /*size*/, void* data) {
  auto& search = *static_cast<Search*>(data);
  const std::span segments(library->dlpi_phdr, library->dlpi_phnum);
  const auto holds_the_address = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD &&
           search.address - library->dlpi_addr - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_the_address)) return 0;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    for (const std::uintptr_t word : words_at(library->dlpi_addr + segment.p_vaddr, segment.p_memsz))
      search.words.insert(word);
  }
  return 1;
}

}  // namespace

std::set<std::uintptr_t> words_held_by_statics(const void* address_in_library) {
  Search search{reinterpret_cast<std::uintptr_t>(address_in_library)};
  dl_iterate_phdr(search_library, &search);
  std::set<std::uintptr_t> words = search.words;
  for (const std::uintptr_t pointer : search.words) {
    for (const std::uintptr_t word : words_at(pointer, kBytesReadOfAnObject)) words.insert(word);
  }
  return words;
}

}  // namespace oipcheck::backends::cudart
