#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace oipcheck::backends {

enum class MemoryType : std::uint8_t { kCpu, kPinned, kGpu };

struct Location {
  MemoryType type = MemoryType::kCpu;
  int gpu = 0;  // Zero unless the type is kGpu.

  bool on_gpu() const { return type == MemoryType::kGpu; }
  bool operator==(const Location&) const = default;
};

inline constexpr Location kCpu{MemoryType::kCpu};
inline constexpr Location kPinned{MemoryType::kPinned};
inline constexpr Location kGpu{MemoryType::kGpu};
inline constexpr int kMaxGpus = 8;

// "cpu", "pinned", "gpu", or "gpu:1" for a GPU other than the first.
std::string name_of(Location location);
std::optional<Location> parse_location(std::string_view name);

// Bytes somewhere. The host must not touch them if they are on a GPU.
template <typename Byte>
struct BasicView {
  Byte* data = nullptr;
  std::size_t size = 0;
  Location location;

  Byte* end() const { return data + size; }
  BasicView subview(std::size_t offset, std::size_t length) const {
    return {data + offset, length, location};
  }
  operator BasicView<const Byte>() const { return {data, size, location}; }
};

using View = BasicView<char>;
using ConstView = BasicView<const char>;

inline ConstView view_of(std::string_view bytes) { return {bytes.data(), bytes.size(), kCpu}; }
inline View writable_view_of(std::string& bytes) { return {bytes.data(), bytes.size(), kCpu}; }

// Owns a block, and gives it back to the device or pool that it came from, which must outlive it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(View view, std::function<void()> release) : view_(view), release_(std::move(release)) {}
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() {
    if (release_) release_();
  }

  View view() const { return view_; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(view_, other.view_);
    release_.swap(other.release_);
  }

  View view_;
  std::function<void()> release_;
};

}  // namespace oipcheck::backends
