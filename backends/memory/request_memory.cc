#include "backends/memory/request_memory.h"

#include "backends/tensor/text.h"

namespace oipcheck::backends {

Result<std::vector<std::size_t>> part_sizes(const InputParts& parts, std::size_t input_bytes) {
  std::size_t rest = input_bytes;
  std::size_t sharers = 0;
  for (const InputPart& part : parts) {
    if (part.size_bytes > rest)
      return invalid_argument("its buffers hold more than its {}", count_of(input_bytes, "byte"));
    rest -= part.size_bytes.value_or(0);
    sharers += part.size_bytes ? 0 : 1;
  }
  if (sharers == 0 && rest > 0)
    return invalid_argument("its buffers hold only {} of its {} bytes", input_bytes - rest, input_bytes);
  std::vector<std::size_t> sizes;
  sizes.reserve(parts.size());
  for (const InputPart& part : parts) {
    sizes.push_back(part.size_bytes ? *part.size_bytes : rest / sharers--);
    if (!part.size_bytes) rest -= sizes.back();
  }
  return sizes;
}

}  // namespace oipcheck::backends
