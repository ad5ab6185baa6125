#include <filesystem>
#include <iostream>

#include "backends/tensor/text.h"
#include "fixtures/format/config_text.h"
#include "fixtures/format/loader.h"
#include "fixtures/format/writer.h"
#include "fixtures/importing/import.h"
#include "harness/cli/shared_steps.h"
#include "harness/reports/masking.h"
#include "oip_model_config.pb.h"

namespace oipcheck::harness {
namespace {

template <typename Messages>
Result<std::vector<TensorMetadata>> declared_tensors(const Messages& messages) {
  std::vector<TensorMetadata> tensors;
  for (const auto& message : messages) {
    const auto* const datatype =
        std::ranges::find(kDataTypes, message.data_type(), backends::config_number_of);
    if (datatype == kDataTypes.end()) return invalid_argument("{} has no data_type", cite(message.name()));
    tensors.push_back({message.name(), *datatype, {message.dims().begin(), message.dims().end()}});
  }
  return tensors;
}

Status read_config(const std::string& path, fixtures::ImportContext& context) {
  OIP_ASSIGN(const FileBytes file, map_file(path, fixtures::kMaxYamlBytes));
  inference::ModelConfig config;
  fixtures::Diagnostics faults;
  fixtures::Diagnostics warnings;
  if (!fixtures::parse_config_text(file.bytes, path, config, faults, warnings))
    return invalid_argument("line {}: {}", faults.begin()->at.line, faults.begin()->message);
  if (context.model.empty()) context.model = config.name();
  // Triton names a model after its folder.
  if (context.model.empty()) context.model = fixtures::real_path(path).parent_path().filename();
  context.config.emplace();
  OIP_ASSIGN(context.config->inputs, declared_tensors(config.input()));
  OIP_ASSIGN(context.config->outputs, declared_tensors(config.output()));
  context.batched = config.max_batch_size() > 0;
  context.stateful = config.has_sequence_batching();
  return {};
}

Result<std::string> read_standard_input() {
  std::string text;
  std::array<char, 1 << 16> piece{};
  while (std::cin.read(piece.data(), piece.size()) || std::cin.gcount() > 0) {
    text.append(piece.data(), std::cin.gcount());
    if (text.size() > kMaxJsonBytes)
      return invalid_argument("it is larger than the limit of {} MiB", kMaxJsonBytes >> 20);
  }
  return text;
}

Result<fixtures::Imported> import_words(const std::vector<std::string>& words,
                                        const fixtures::ImportContext& context) {
  fixtures::ShellCommand command{.line = 1};
  for (const std::string& word : words) command.words.push_back({word});
  fixtures::Imported imported;
  OIP_TRY(fixtures::import_curl(command, context, imported));
  if (imported.cases.empty()) return invalid_argument("give one file, or a curl command");
  return imported;
}

Result<fixtures::Imported> import_source(const ImportOptions& options) {
  fixtures::ImportContext context{options.model};
  if (!options.config.empty())
    OIP_TRY(read_config(options.config, context).within(printable(options.config)));
  if (!is_utf8(context.model)) return invalid_argument("{} is not a model's name", cite(context.model));
  const std::string& first = options.source.front();
  const bool is_a_file = options.source.size() == 1 && first != "-" && !first.starts_with("curl ");
  // A command may be a stranger's, so it reads files as a fixture does.
  const std::string place = is_a_file ? first : "command";
  fixtures::FileAccess access(options.runtime.allowed_folders);
  context.read_file = [&](const std::string& name, std::size_t max_bytes) -> Result<FileBytes> {
    const std::string path = fixtures::path_beside(place, name);
    OIP_TRY(
        access.check(path, std::array{fixtures::real_path(std::filesystem::absolute(place).parent_path())}));
    return map_file(path, max_bytes);
  };
  if (options.source.size() > 1) return import_words(options.source, context);
  if (!is_a_file && first != "-") return fixtures::import_text(first, context);

  const Result<std::string> text = is_a_file ? read_disk_file(first, kMaxJsonBytes) : read_standard_input();
  Result<fixtures::Imported> imported = text.ok() ? fixtures::import_text(*text, context) : text.status();
  if (!imported.ok()) return imported.status().within(is_a_file ? printable(first) : "standard input");
  return imported;
}

// A fixture gets committed and shared.
Status leave_out_credentials(fixtures::Imported& imported) {
  Secrets secrets;
  for (const std::string& url : imported.urls) {
    for (std::string& value : credentials_in_query(url))
      imported.headers.emplace_back("secret", std::move(value));
  }
  for (const auto& [name, value] : imported.headers) {
    if (!names_a_credential(name)) continue;
    if (value.size() >= kLeastCredentialBytes) secrets.add_header(name, value);
    imported.notes.insert("credentials are left out; give them to a run with --header");
  }
  for (const fixtures::Case& scenario : imported.cases) add_secrets_of(scenario, secrets);
  const auto drop_secrets = [&](Parameters& parameters) {
    const auto is_secret = [](const auto& any) {
      return names_a_secret_parameter(any.first) && std::holds_alternative<std::string>(any.second);
    };
    if (std::erase_if(parameters, is_secret) > 0)
      imported.notes.insert("a parameter that is a credential is left out");
  };
  for (fixtures::Case& scenario : imported.cases) {
    for (fixtures::Step& step : scenario.steps) {
      fixtures::Exchange& exchange = step.exchanges.front();
      if (auto* request = std::get_if<InferRequest>(&exchange.request)) {
        if (!is_utf8(request->model + request->version))
          return invalid_argument("a model's name is not UTF-8");
        drop_secrets(request->parameters);
        for (Tensor& input : request->inputs) {
          if (is_named_as_a_secret(input))
            return invalid_argument("the input {} seems to be a credential; remove it", cite(input.name));
          drop_secrets(input.parameters);
        }
      }
      if (holds_a_secret(secrets, exchange))
        return invalid_argument("a request has a credential among its data; remove it");
    }
  }
  return {};
}

fixtures::WrittenFixture fixture_of(fixtures::Imported imported, const ImportOptions& options) {
  fixtures::ValueWriter values(/*makes_files=*/!options.out.empty());
  std::vector<fixtures::NodeRef> cases;
  for (fixtures::Case& scenario : imported.cases) {
    for (fixtures::Step& step : scenario.steps) {
      fixtures::Exchange& exchange = step.exchanges.front();
      if (options.snapshot && std::holds_alternative<InferRequest>(exchange.request))
        exchange.snapshot.emplace();
      if (options.snapshot && exchange.generates()) {
        exchange.snapshot.emplace();
        exchange.of_the_stream.text.emplace();
      }
    }
    cases.push_back(fixtures::case_node(scenario, fmt::format("request {}", cases.size() + 1), values));
  }
  std::string text;
  for (const std::string& note : imported.notes) text += fmt::format("# Note: {}.\n", note);
  text += fixtures::emit_yaml(*fixtures::yaml_map({{"cases", fixtures::yaml_list(std::move(cases))}}));
  return {text, std::move(values).take_files()};
}

// What is written must load, so a source that is too large for one fixture is refused here.
Status check_loads(const fixtures::WrittenFixture& fixture) {
  const auto read = [&](const std::string& path, std::size_t max_bytes) -> Result<FileBytes> {
    const std::string& contents = path == "the fixture" ? fixture.text : fixture.files.at(path);
    if (contents.size() > max_bytes)
      return invalid_argument("it is larger than the limit of {} MiB", max_bytes >> 20);
    return FileBytes{contents};
  };
  const fixtures::FixtureFile file{"the fixture", "imported", read};
  const fixtures::Diagnostics faults = fixtures::load_fixtures({&file, 1}).diagnostics;
  if (faults.empty()) return {};
  return invalid_argument("the fixture would not load ({}); with --out, large tensors get files of their own",
                          faults.begin()->message);
}

Status write_fixture_files(const fixtures::WrittenFixture& fixture, const std::string& path) {
  std::error_code error;
  if (std::filesystem::exists(std::filesystem::symlink_status(path, error)))
    return invalid_argument("{} is already there; name a new file", printable(path));
  for (const auto& [name, contents] : fixture.files)
    OIP_TRY(replace_file(fixtures::path_beside(path, name), contents));
  return replace_file(path, fixture.text);
}

Status import_and_write(const ImportOptions& options) {
  OIP_ASSIGN(fixtures::Imported imported, import_source(options));
  OIP_TRY(leave_out_credentials(imported));
  for (const std::string& note : imported.notes) std::cerr << "oipcheck: note: " << note << '\n';
  const std::size_t count = imported.cases.size();
  const fixtures::WrittenFixture fixture = fixture_of(std::move(imported), options);
  OIP_TRY(check_loads(fixture));
  if (options.out.empty()) {
    std::cout << fixture.text;
    return {};
  }
  OIP_TRY(write_fixture_files(fixture, options.out));
  std::cout << fmt::format("wrote {} to {}\n", count_of(count, "case"), printable(options.out));
  return {};
}

}  // namespace

int import_command(const ImportOptions& options) {
  const Status status = import_and_write(options);
  if (status.ok()) return kExitOk;
  return fail(status.code() == Code::kUnavailable ? kExitBroken : kExitBadInput, status.message());
}

}  // namespace oipcheck::harness
