#pragma once

// These are the stubs that a test has added while the mock runs. The class is thread-safe.

#include "backends/models/stub.h"

namespace oipcheck::backends {

struct AddedStub {
  std::string id;
  Stub stub;
  std::string json;  // This is how it was sent.
  std::size_t size_bytes = 0;
};

class AddedStubs {
 public:
  using List = std::vector<std::shared_ptr<const AddedStub>>;

  // Returns the stub's id, or fails at the limit. A stub with no name is named after its id.
  Result<std::string> add(Stub stub, std::string json);
  // Returns whether there was such a stub.
  bool remove(std::string_view id);
  void clear();

  // In both, the latest comes first.
  List all() const;
  List of_model(std::string_view model) const;

 private:
  mutable std::mutex mutex_;
  List stubs_;
  std::size_t size_bytes_ = 0;
  std::uint64_t added_count_ = 0;
};

}  // namespace oipcheck::backends
