#pragma once

// The two ways out of a run: results, from which every report and saved file is made, and the standard
// streams. Credentials are masked here and nowhere else.

#include <iosfwd>
#include <memory>

#include "harness/reports/secrets.h"
#include "harness/runner/results.h"

namespace oipcheck::harness {

// Adds the credentials that a case sends by itself, in the headers of raw steps or in parameters.
void add_secrets_of(const fixtures::Case& scenario, Secrets& secrets);

// In a shorter value of a header, a secret could not be told from data that happens to be the same.
inline constexpr std::size_t kLeastCredentialBytes = 6;

// Whether the name of a parameter or an input says that its value is a credential.
bool names_a_secret_parameter(std::string_view name);
bool is_named_as_a_secret(const Tensor& tensor);

std::vector<std::string> credentials_in_query(std::string_view path);

// These look only for what is certainly a credential.
bool holds_a_secret(const Secrets& secrets, std::vector<Tensor> tensors);
bool holds_a_secret(const Secrets& secrets, fixtures::Exchange exchange);

// Masks all of a result: its findings, and the outputs and failures that are to be saved.
void mask(const Secrets& secrets, CaseResult& result);

// While it lives, all that is written to the stream is masked, a line or a flush at a time.
class MaskedStream {
 public:
  using Masker = void (Secrets::*)(std::string&) const;

  MaskedStream(std::ostream& stream, const Secrets& secrets, Masker masker);
  MaskedStream(const MaskedStream&) = delete;
  MaskedStream& operator=(const MaskedStream&) = delete;
  ~MaskedStream();

 private:
  class Buffer;

  std::ostream& stream_;
  std::streambuf* original_;
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace oipcheck::harness
