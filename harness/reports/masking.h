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
