#include "harness/cli/completion.h"

#include <algorithm>
#include <iostream>

#include "harness/cli/commands.h"
#include "mocks/behaviours/behaviours.h"

namespace oipcheck::harness {
namespace {

using Words = std::vector<std::string>;

const std::map<std::string, std::string>& script_of_shell() {
  static const std::map<std::string, std::string> kScripts{
      {"bash", "oipcheck"}, {"fish", "oipcheck.fish"}, {"zsh", "_oipcheck"}};
  return kScripts;
}

Words flags_of(const CLI::App& command) {
  Words flags;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;  // The help hides it too.
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

Words names_in(const mocks::Behaviours& behaviours) {
  Words names;
  for (const mocks::Behaviour& behaviour : behaviours) names.emplace_back(behaviour.name);
  return names;
}

// The parser shows a flag's choices as {a,b} in the name of its value, and has no other way to tell them.
Words choices_of(const CLI::Option& option) {
  if (option.check_lname("fault")) return names_in(mocks::all_faults());
  if (option.check_lname("quirk")) return names_in(mocks::all_quirks());
  const std::string type = option.get_type_name();
  const std::size_t start = type.find('{');
  if (start == std::string::npos) return {};
  return CLI::detail::split(type.substr(start + 1, type.find('}') - start - 1), ',');
}

Words possible_words(const CLI::App& program, std::span<const std::string> words) {
  const std::string& current = words.back();
  const std::vector<const CLI::App*> commands = program.get_subcommands({});
  if (words.size() == 1) {
    if (current.starts_with('-')) return flags_of(program);
    Words names(commands.size());
    std::ranges::transform(commands, names.begin(), &CLI::App::get_name);
    return names;
  }
  const auto found = std::ranges::find(commands, words.front(), &CLI::App::get_name);
  if (found == commands.end()) return {};
  const CLI::App& command = **found;
  if (current.starts_with('-')) return flags_of(command);
  const std::string& previous = words[words.size() - 2];
  const CLI::Option* flag = previous.starts_with('-') ? command.get_option_no_throw(previous) : nullptr;
  if (flag != nullptr && flag->get_items_expected_max() > 0) return choices_of(*flag);
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional()) return choices_of(*option);
  }
  return {};
}

}  // namespace

std::vector<std::string> completions(const CLI::App& program, std::span<const std::string> words) {
  if (words.empty()) return {};
  Words offers = possible_words(program, words);
  std::erase_if(offers, [&](const std::string& offer) { return !offer.starts_with(words.back()); });
  return offers;
}

CLI::App* add_completion(CLI::App& app, std::string& shell) {
  CLI::App& command =
      *app.add_subcommand("completion", "Print the script that completes commands in a shell");
  command.footer("Example: oipcheck completion bash > ~/.oipcheck-completion");
  command.add_option("SHELL", shell, "The shell")
      ->type_name("")
      ->required()
      ->check(CLI::IsMember(script_of_shell()));
  return &command;
}

int completion_command(const std::string& shell) {
  std::cout << completion_scripts().at("harness/cli/completion/" + script_of_shell().at(shell));
  return kExitOk;
}

}  // namespace oipcheck::harness
