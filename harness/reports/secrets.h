#pragma once

#include <string>
#include <vector>

#include "harness/runner/results.h"
#include "harness/targets/url.h"

namespace oipcheck {

// The credentials that a run sends. Servers repeat them in errors, and reports get shared.
class Secrets {
 public:
  void add_header(std::string_view name, std::string_view value);
  void add_login(const Login& login);
  void add(const Secrets& more) {
    secrets_.insert(secrets_.end(), more.secrets_.begin(), more.secrets_.end());
  }

  // Also masks a secret whose end has been cut off.
  void mask(std::string& text) const;
  void mask(CaseResult& result) const;
  // Adds those in its raw steps' own headers, and removes all from it.
  void take_from(Case& scenario);

 private:
  void add(std::string_view secret);
  // These keep the length, and so the framing.
  void blot(std::span<char> bytes) const;
  void blot(Tensor& tensor) const;
  void blot(ExpectedReply& expected) const;
  void blot(Exchange& exchange) const;
  void blot(ModelSpec& model) const;
  std::size_t secret_bytes_at_start(std::string_view text) const;

  std::vector<std::string> secrets_;
};

}  // namespace oipcheck
