#pragma once

#include <array>
#include <string>
#include <string_view>

// A CallFault makes one call of Triton's backend API fail.
namespace oipcheck::backends {

// The functions of Triton's backend API that can be made to fail, less "TRITONBACKEND_".
inline constexpr auto kFailableCalls =
    std::to_array<std::string_view>({"MemoryManagerAllocate", "OutputBuffer", "StateBuffer", "ResponseNew",
                                     "ResponseOutput", "ResponseSend"});

struct CallFault {
  std::string call;  // This is one of kFailableCalls.
  std::size_t nth = 1;
};

}  // namespace oipcheck::backends
