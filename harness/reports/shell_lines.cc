#include "harness/reports/shell_lines.h"

#include <algorithm>
#include <cctype>

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

std::string shell_word(std::string_view word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./:=,+@").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (plain) return std::string(word);
  if (printable(word) == word) return "'" + replace_all(word, "'", R"('\'')") + "'";
  // Within $'...' a shell reads printable()'s escapes back.
  return "$'" + printable(replace_all(replace_all(word, "\\", R"(\\)"), "'", R"(\')")) + "'";
}

std::string shell_line(std::vector<std::string> words) {
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

// An argument cannot hold a NUL, so such a body is piped in.
std::string printf_format(std::string_view bytes) {
  std::string format;
  for (const unsigned char byte : bytes) {
    const bool literal =
        byte >= ' ' && byte <= '~' && byte != '%' && byte != '\\' && (byte != '-' || !format.empty());
    if (literal) {
      format += static_cast<char>(byte);
    } else {
      format += fmt::format("\\{:03o}", byte);
    }
  }
  return format;
}

std::string command_of(const CaseResult& result, const RerunFlags& flags) {
  if (!flags.command.empty()) return flags.command;
  if (result.file.empty()) return "conform";
  return "run";
}

}  // namespace

std::string rerun_command(const CaseResult& result, const RerunFlags& flags) {
  std::vector<std::string> words{"oipcheck", command_of(result, flags)};
  std::string filter = result.id;
  if (!result.file.empty() && !result.built_in) {
    words.push_back(result.file.starts_with('-') ? "./" + result.file : result.file);
    filter = "*" + result.id.substr(result.id.find('/', result.id.find('/') + 1) + 1);
  }
  words.insert(words.end(), {"--filter", filter});
  words.insert(words.end(), flags.oipcheck.begin(), flags.oipcheck.end());
  return shell_line(std::move(words));
}

std::optional<std::string> curl_command(const conformance::Evidence& evidence, const RerunFlags& flags) {
  if (!evidence.http) return std::nullopt;
  const transport::Sent& sent = *evidence.http;
  const bool has_body = sent.method == "POST" || !sent.body.empty() || evidence.body_left_out;
  std::vector<std::string> words{"curl", "-sSig"};
  words.insert(words.end(), flags.curl.begin(), flags.curl.end());
  if (sent.method != (has_body ? "POST" : "GET")) words.insert(words.end(), {"-X", sent.method});
  words.push_back(sent.url);
  for (const auto& [name, value] : sent.headers)
    words.insert(words.end(), {"-H", value.empty() ? name + ";" : fmt::format("{}: {}", name, value)});
  if (!has_body) return shell_line(std::move(words));

  if (!find_header(sent.headers, "Content-Type")) words.insert(words.end(), {"-H", "Content-Type:"});
  if (evidence.body_left_out)
    return shell_line(std::move(words)) + " --data-binary @BODY  # too long to print";
  if (printable(sent.body) == sent.body)
    return shell_line(std::move(words)) + " --data-raw " + shell_word(sent.body);
  return fmt::format("{} | {} --data-binary @-", shell_line({"printf", printf_format(sent.body)}),
                     shell_line(std::move(words)));
}

}  // namespace oipcheck::harness
