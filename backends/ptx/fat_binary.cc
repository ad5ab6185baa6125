#include "backends/ptx/fat_binary.h"

#include <lz4.h>
#include <zstd.h>

#include "backends/tensor/datatype.h"

namespace oipcheck::backends::ptx {
namespace {

constexpr std::uint32_t kMagic = 0xba55ed50;
constexpr std::uint16_t kPtxKind = 1;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
constexpr std::size_t kMaxPtxBytes = std::size_t{256} << 20;

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t entries_bytes;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t unknown_at_20;
  std::uint32_t unknown_at_24;
  std::uint32_t architecture;
  std::uint64_t unknown_at_32;
  std::uint64_t flags;
  std::uint64_t unknown_at_48;
  std::uint64_t plain_bytes;
};

Status damaged() { return invalid_argument("its fat binary has an unknown layout"); }

Result<std::string> unpack(const EntryHeader& entry, std::string_view payload) {
  if ((entry.flags & (kLz4Flag | kZstdFlag)) == 0) return std::string(payload);
  if (entry.plain_bytes > kMaxPtxBytes) return invalid_argument("its PTX is over {} MiB", kMaxPtxBytes >> 20);
  payload = payload.substr(0, std::min<std::size_t>(entry.compressed_bytes, kMaxPtxBytes));
  std::string text(entry.plain_bytes, '\0');
  std::size_t made = 0;
  if ((entry.flags & kZstdFlag) != 0) {
    made = ZSTD_decompress(text.data(), text.size(), payload.data(), payload.size());
  } else {
    made = LZ4_decompress_safe(payload.data(), text.data(), static_cast<int>(payload.size()),
                               static_cast<int>(text.size()));
  }
  // The error codes of both libraries become huge sizes.
  if (made > text.size()) return damaged();
  return text;
}

}  // namespace

Result<std::size_t> fat_binary_size(std::string_view header) {
  if (header.size() < sizeof(FileHeader)) return damaged();
  const auto file = load<FileHeader>(header);
  if (file.magic != kMagic) return damaged();
  return file.header_bytes + file.entries_bytes;
}

Result<std::string> ptx_in(std::string_view fat_binary) {
  OIP_TRY(fat_binary_size(fat_binary).status());
  std::string_view rest = fat_binary;
  rest.remove_prefix(std::min<std::size_t>(load<FileHeader>(rest).header_bytes, rest.size()));
  std::optional<std::pair<EntryHeader, std::string_view>> oldest;
  while (rest.size() >= sizeof(EntryHeader)) {
    const auto entry = load<EntryHeader>(rest);
    if (entry.header_bytes < sizeof(EntryHeader) || entry.header_bytes > rest.size()) return damaged();
    rest.remove_prefix(entry.header_bytes);
    if (entry.payload_bytes > rest.size()) return damaged();
    if (entry.kind == kPtxKind && (!oldest || entry.architecture < oldest->first.architecture))
      oldest = {entry, rest.substr(0, entry.payload_bytes)};
    rest.remove_prefix(entry.payload_bytes);
  }
  if (!oldest) return not_found("the library has no PTX for it");
  OIP_ASSIGN(std::string text, unpack(oldest->first, oldest->second));
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

}  // namespace oipcheck::backends::ptx
