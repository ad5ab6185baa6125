#include "backends/codecs/compression.h"

#include <zlib.h>

#include <array>
#include <memory>
#include <sstream>

#include "backends/tensor/text.h"

namespace oipcheck {

std::string_view choose_encoding(std::string_view accepted) {
  std::string_view best;
  double best_weight = 0;
  std::istringstream items(to_lower(accepted));
  for (std::string item; std::getline(items, item, ',');) {
    const std::string_view name = trim(std::string_view(item).substr(0, item.find(';')));
    const std::size_t mark = item.find("q=");
    double weight = 1;
    if (mark != std::string::npos)
      weight = parse_number<double>(trim(std::string_view(item).substr(mark + 2))).value_or(0);
    for (const std::string_view known : {"gzip", "deflate", "identity"}) {
      if (name != known || !(weight > best_weight)) continue;
      best = known;
      best_weight = weight;
    }
  }
  return best == "identity" ? "" : best;
}

std::string compress(std::string_view bytes, std::string_view encoding) {
  constexpr int kGzipWrapper = 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + (encoding == "gzip" ? kGzipWrapper : 0),
                   MAX_MEM_LEVEL - 1, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END || stream.total_in != bytes.size())
    throw std::length_error("the body is too large to compress");
  packed.resize(stream.total_out);
  return packed;
}

Result<std::string> decompress(std::string_view packed, std::size_t max_bytes) {
  constexpr int kEitherWrapper = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherWrapper) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  std::string bytes;
  std::array<char, 1 << 14> piece{};
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return invalid_argument("the body is not gzip or deflate");
    bytes.append(piece.data(), piece.size() - stream.avail_out);
    if (bytes.size() > max_bytes)
      return invalid_argument("the body unpacks to more than {} bytes", max_bytes);
  }
  return bytes;
}

}  // namespace oipcheck
