#include "cli/local_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace rookery::cli {
namespace {

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-=:,").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

}  // namespace

std::vector<Option> LocalStore::options(std::vector<Option> own) {
  own.insert(own.end(), {
                            {"ZOO_CFG", "", &file, "The server's zoo.cfg. Without one, its data is in ./data"},
                            {"-d,--data-dir", "DIR", &data_dir, "dataDir"},
                            {"--data-log-dir", "DIR", &log_dir, "dataLogDir"},
                            {"-s,--set", "KEY=VALUE", &assignments, "Any key of zoo.cfg; may be repeated"},
                        });
  return own;
}

config::Config LocalStore::load() const {
  std::vector<config::Property> overrides;
  std::ranges::transform(assignments, std::back_inserter(overrides), parse_assignment);
  if (data_dir) overrides.push_back({"dataDir", *data_dir});
  if (log_dir) overrides.push_back({"dataLogDir", *log_dir});
  return config::load(file, overrides, [](const std::string& /*warning*/) {});
}

store::Location existing_store(const config::Config& config) {
  store::Location location{config.data_dir, config.log_dir};
  if (!has_store(location))
    throw Failure(fmt::format("{} holds no finished store: rookery-state/FORMAT is missing", config.data_dir.string()));
  return location;
}

config::Property parse_assignment(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) throw Failure(fmt::format("--set {}: expected KEY=VALUE", assignment));
  return {std::string(config::trim(assignment.substr(0, equals))),
          std::string(config::trim(assignment.substr(equals + 1)))};
}

std::string import_line(const std::optional<std::string>& file, const std::vector<config::Property>& overrides,
                        const config::Config& config) {
  std::string line = "rookery import " + shell_word(absolute(config.data_dir).string());
  if (file) line += " " + shell_word(*file);
  for (const config::Property& property : overrides) {
    // The others have no bearing on the store, and some are secrets.
    if (property.key == "dataDir" || property.key == "dataLogDir" || property.key.starts_with("server."))
      line += " --set " + shell_word(property.key + "=" + property.value);
  }
  return line;
}

}  // namespace rookery::cli
