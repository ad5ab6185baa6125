#include "mocks/service/credential_mask.h"

#include "backends/tensor/text.h"

namespace oipcheck::mocks {
namespace {

// A shorter value, such as "1" or "true", turns up inside other text by chance. It is masked only where it
// is the whole of a text.
constexpr std::size_t kMinDistinctiveBytes = 6;

// The longest come first, so that no secret is masked only in part.
using Secrets = std::vector<std::string>;

void add_cookie_values(std::string_view cookies, Secrets& secrets) {
  while (!cookies.empty()) {
    const std::string_view cookie = cookies.substr(0, cookies.find(';'));
    cookies.remove_prefix(std::min(cookie.size() + 1, cookies.size()));
    const std::size_t equals = cookie.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view value = trim(cookie.substr(equals + 1));
    if (value.size() >= kMinDistinctiveBytes) secrets.emplace_back(value);
  }
}

Secrets secrets_in(const Headers& headers) {
  Secrets secrets;
  for (const auto& [name, value] : headers) {
    if (value.empty() || !names_a_credential(name)) continue;
    secrets.push_back(value);
    if (to_lower(name) == "cookie") {
      add_cookie_values(value, secrets);
    } else if (const std::size_t space = value.find(' '); space != std::string::npos) {
      const std::string_view token = trim(std::string_view(value).substr(space));
      if (!token.empty()) secrets.emplace_back(token);
    }
  }
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

void mask_text(const Secrets& secrets, std::string& text) {
  for (const std::string& secret : secrets) {
    if (text == secret) {
      text = kMask;
    } else if (secret.size() >= kMinDistinctiveBytes && text.find(secret) != std::string::npos) {
      text = replace_all(text, secret, kMask);
    }
  }
}

// An error quotes what was sent in printable form, and cuts a long quotation short with "...".
void mask_error(const Secrets& secrets, std::string& error) {
  for (const std::string& secret : secrets) {
    const std::string quoted = printable(secret);
    error = replace_all(error, fmt::format("'{}'", quoted), fmt::format("'{}'", kMask));
    for (std::size_t size = std::min(quoted.size(), error.size()); size >= kMinDistinctiveBytes; --size) {
      if (size == quoted.size()) error = replace_all(error, quoted, kMask);
      error = replace_all(error, quoted.substr(0, size) + "...", kMask);
    }
  }
}

void mask_parameters(const Secrets& secrets, Parameters& parameters) {
  for (const auto& [sent_name, sent_value] : std::exchange(parameters, {})) {
    std::string name = sent_name;
    mask_text(secrets, name);
    Parameter value = sent_value;
    if (auto* text = std::get_if<std::string>(&value)) {
      mask_text(secrets, *text);
    } else if (const std::string number = describe(value); number.size() >= kMinDistinctiveBytes) {
      if (std::ranges::count(secrets, number) > 0) value = std::string(kMask);
    }
    parameters.emplace(std::move(name), std::move(value));
  }
}

void mask_data(const Secrets& secrets, Tensor& tensor) {
  if (tensor.datatype == DataType::kBytes && check_layout(tensor.datatype, tensor.shape, tensor.bytes).ok()) {
    std::string masked;
    for (ElementCursor cursor(tensor); !cursor.done();) {
      std::string element(cursor.next());
      mask_text(secrets, element);
      static_cast<void>(append_bytes_element(element, masked));
    }
    tensor.bytes = std::move(masked);
    return;
  }
  // Any other tensor must keep its size.
  for (const std::string& secret : secrets) {
    if (secret.size() >= kMinDistinctiveBytes && tensor.bytes.find(secret) != std::string::npos)
      tensor.bytes = replace_all(tensor.bytes, secret, std::string(secret.size(), '*'));
  }
}

}  // namespace

std::function<void(std::string&)> mask_credentials(JournalEntry& entry) {
  const Secrets secrets = secrets_in(entry.arrival.headers);
  if (secrets.empty()) return {};
  // The value of a credential's own header is one of the secrets.
  for (auto& [name, value] : entry.arrival.headers) mask_text(secrets, value);
  mask_error(secrets, entry.error);

  InferRequest& request = entry.request;
  for (std::string* text : {&request.model, &request.version, &request.id}) mask_text(secrets, *text);
  mask_parameters(secrets, request.parameters);
  for (Tensor& input : request.inputs) {
    mask_text(secrets, input.name);
    mask_parameters(secrets, input.parameters);
    mask_data(secrets, input);
  }
  for (RequestedOutput& output : request.outputs) {
    mask_text(secrets, output.name);
    mask_parameters(secrets, output.parameters);
  }
  return std::bind_front(mask_error, secrets);
}

}  // namespace oipcheck::mocks
