#pragma once

#include <array>
#include <string>
#include <string_view>

namespace oipcheck::backends::cudart {

// An Origin is a call into the stand-in, and the place in the program that has made it.
class Origin {
 public:
  Origin() = default;
  // Notes the calling thread's stack. The name must be a literal.
  explicit Origin(std::string_view call);

  // Returns an address in the library or the program that has made the call.
  const void* caller() const;

  // Returns a text such as "cudaMemcpyAsync in copy_out (backend.cu:12), called by answer". It is slow, since
  // it reads the program's symbols. nvcc gives a kernel a function of the same name on the host, which can be
  // left out.
  std::string describe(std::string_view left_out = "") const;

 private:
  std::string look_up(std::string_view left_out) const;

  std::string_view call_;
  std::array<void*, 32> frames_{};
};

// Returns a C++ symbol as it is written in the source, without its parameters and those of its template.
std::string readable_name(const char* symbol);

}  // namespace oipcheck::backends::cudart
