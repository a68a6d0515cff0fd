#include "cli/commands/local_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/utf8.hpp"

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

/// Whether the key affects an import. Other keys are left out of the printed command, because some of them are secrets.
bool affects_import(std::string_view key) {
  return key == "dataDir" || key == "dataLogDir" || key == "ensemble.secretFile" || key == "maxTreeBytes" ||
         key.starts_with("server.");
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

config::Config LocalStore::load(const config::Warn& warn) const {
  std::vector<config::Property> overrides;
  std::ranges::transform(assignments, std::back_inserter(overrides), parse_assignment);
  if (data_dir) overrides.push_back({"dataDir", *data_dir});
  if (log_dir) overrides.push_back({"dataLogDir", *log_dir});
  return config::load(file, overrides, warn);
}

store::Location location_of(const config::Config& config) { return {config.data_dir, config.log_dir}; }

offline::DataFolders folders_of(const config::Config& config) {
  return {config.data_dir, config.log_dir.empty() ? config.data_dir : config.log_dir};
}

offline::Path baseline_file(const config::Config& config) { return state_folder(location_of(config)) / "ZOOKEEPER"; }

Zxid parse_last_zxid(const std::string& text) {
  const char* end = text.data() + text.size();
  std::int64_t zxid = 0;
  if (!text.starts_with("0x") || std::from_chars(text.data() + 2, end, zxid, 16) != std::from_chars_result{end, {}} ||
      zxid < 0) {
    throw Failure(
        fmt::format("--last-zxid {}: expected a zxid as srvr shows it, such as 0x30000a1f2", in_quotes(text)));
  }
  return Zxid{zxid};
}

config::Property parse_assignment(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) throw Failure(fmt::format("--set {}: expected KEY=VALUE", assignment));
  return {std::string(config::trim(assignment.substr(0, equals))),
          std::string(config::trim(assignment.substr(equals + 1)))};
}

std::string import_line(const offline::DataFolders& source, const std::optional<std::string>& file,
                        const std::vector<config::Property>& overrides, const config::Config& config) {
  std::string line = "rookery import " + shell_word(absolute(source.data_dir).string());
  if (file) line += " " + shell_word(*file);
  if (source.log_dir != source.data_dir && source.log_dir != config.log_dir)
    line += " --zookeeper-log-dir " + shell_word(source.log_dir.string());
  for (const config::Property& property : overrides) {
    if (affects_import(property.key)) line += " --set " + shell_word(property.key + "=" + property.value);
  }
  return line;
}

}  // namespace rookery::cli
