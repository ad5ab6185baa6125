#pragma once

// Shell completion. The scripts in the folder of that name only ask the program, which knows its flags.

#include <CLI/CLI.hpp>
#include <map>
#include <span>

namespace oipcheck::harness {

// A script calls the program with this, and then the words that have been typed after the program's name.
inline constexpr std::string_view kCompleteFlag = "--complete";

// What the last word could become. That word may be empty. With no offers, the shell offers files.
std::vector<std::string> completions(const CLI::App& program, std::span<const std::string> words);

CLI::App* add_completion(CLI::App& app, std::string& shell);
int completion_command(const std::string& shell);

const std::map<std::string_view, std::string_view>& completion_scripts();

}  // namespace oipcheck::harness
