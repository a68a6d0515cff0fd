#include "server/config/load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/check.hpp"
#include "server/config/http.hpp"
#include "server/config/keys.hpp"
#include "server/config/member.hpp"
#include "server/config/memory.hpp"
#include "server/config/private_tmp.hpp"
#include "server/config/processors.hpp"
#include "server/config/security.hpp"
#include "server/config/values.hpp"

namespace rookery::config {
namespace {

/// If a key is repeated, only its last value is applied. Earlier values are not even validated.
void apply_all(const std::vector<Property>& properties, Draft& draft) {
  std::unordered_map<std::string_view, const Property*> last;
  for (const Property& property : properties) last[plain_key(property.key)] = &property;
  for (const Property& property : properties) {
    const Property& winner = *last[plain_key(property.key)];
    if (&winner == &property) {
      apply(property, draft);
    } else if (property.key.starts_with("server.") && property.source == winner.source &&
               property.value != winner.value) {
      // A server line was probably copied and not renumbered. Ignoring it would leave a member out.
      reject_repeated_id(winner, property);
    }
  }
}

void apply_dynamic_file(const Property& file, Draft& draft) {
  if (!draft.member_lines.empty()) {
    reject(draft.member_lines.front(), fmt::format("this belongs in {}, which dynamicConfigFile names", file.value));
  }
  if (std::error_code unknown; !std::filesystem::is_regular_file(file.value, unknown)) {
    reject(file, "expected a file that exists");
  }
  auto lines = read_properties(file.value);
  std::erase_if(lines, [](const Property& line) { return line.key == "version"; });
  for (const Property& line : lines) {
    if (!line.key.starts_with("server.") && !line.key.starts_with("group.") && !line.key.starts_with("weight.")) {
      reject(line, "expected only server, group, weight and version lines in a dynamic file");
    }
  }
  apply_all(lines, draft);
}

void check_peer_security(const Draft& draft, const std::string& source) {
  if (draft.config.peers_use_tls && !draft.config.secret_file.empty()) {
    throw Failure(fmt::format("{}: sslQuorum and ensemble.secretFile are both set: keep one of them", source));
  }
}

void finish_timeouts(Draft& draft, const std::string& source) {
  member::Settings& settings = draft.config.settings;
  settings.min_session_timeout = draft.min_session_timeout.value_or(2 * draft.config.tick);
  settings.max_session_timeout = draft.max_session_timeout.value_or(20 * draft.config.tick);
  if (settings.min_session_timeout > settings.max_session_timeout) {
    throw Failure(fmt::format(
        "{}: minSessionTimeout ({}) is above maxSessionTimeout ({}); unless set they are 2 and 20 times tickTime",
        source, settings.min_session_timeout.count(), settings.max_session_timeout.count()));
  }
}

/// Sets maxReplyBytes and maxBufferBytes. A reply must be able to hold the largest node that a request can store, and
/// the buffers must be able to hold the largest request and the largest reply together.
void finish_buffers(Draft& draft, const std::string& source) {
  const auto set_at_least = [&](std::size_t& setting, std::optional<std::size_t> given, std::size_t least,
                                std::string_view key, std::string_view needs) {
    setting = given.value_or(std::max(setting, least));
    if (setting < least) {
      throw Failure(fmt::format("{}: {}={}: expected at least {}, to hold {}", source, key, setting, least, needs));
    }
  };
  constexpr std::size_t room_for_stat = 1024;
  member::Settings& settings = draft.config.settings;
  set_at_least(settings.max_reply_bytes, draft.max_reply_bytes, settings.max_request_bytes + room_for_stat,
               "maxReplyBytes", "a node as large as jute.maxbuffer allows");
  if (draft.max_buffer_bytes && !draft.max_reply_bytes) {
    const std::size_t all = *draft.max_buffer_bytes;
    const std::size_t share = std::min(all / 3 * 2, all - std::min(all, settings.max_request_bytes));
    settings.max_reply_bytes = std::clamp(share, settings.max_request_bytes + room_for_stat, settings.max_reply_bytes);
  }
  set_at_least(settings.max_buffer_bytes, draft.max_buffer_bytes, settings.max_request_bytes + settings.max_reply_bytes,
               "maxBufferBytes", "jute.maxbuffer and maxReplyBytes together");
}

void require_directories(const Config& config, const std::string& source) {
  for (const auto& directory : {config.data_dir, config.log_dir}) {
    if (std::error_code unknown; !directory.empty() && !std::filesystem::is_directory(directory, unknown)) {
      throw Failure(fmt::format("{}: the directory {} is missing, and datadir.autocreate=false forbids making it",
                                source, directory.string()));
    }
  }
}

void refuse_private_tmp(const Config& config, const std::string& source) {
  for (const auto& [key, directory] :
       {std::pair("dataDir", config.data_dir), std::pair("dataLogDir", config.log_dir)}) {
    if (directory.empty() || !is_in_private_tmp(directory)) continue;
    throw Failure(
        fmt::format("{}: {}={} is in the temporary folder, which systemd erases whenever this service stops "
                    "(PrivateTmp); use a folder that lasts, such as /var/lib/rookery",
                    source, key, directory.string()));
  }
}

}  // namespace

Config load(const std::optional<std::filesystem::path>& file, const std::vector<Property>& overrides, const Warn& warn,
            Use use) {
  Draft draft{.warn = warn};
  const std::uint64_t memory = memory_bytes();
  draft.config.settings.max_tree_bytes = memory / 4;
  draft.config.settings.max_watch_bytes = memory / 8;
  draft.config.io_threads = default_io_threads(usable_processors());

  std::vector<Property> properties;
  if (file) {
    properties = read_properties(*file);
    // With a zoo.cfg, ZooKeeper's defaults apply: listen on every interface, and require dataDir. The defaults in
    // Config are for trying the server without a file.
    draft.config.client_address.clear();
    draft.config.secure_address.clear();
    draft.config.data_dir.clear();
  }
  properties.insert(properties.end(), overrides.begin(), overrides.end());
  apply_all(properties, draft);
  if (draft.dynamic_file) apply_dynamic_file(*draft.dynamic_file, draft);

  const std::string source = file ? file->string() : Property{}.source;
  if (draft.config.data_dir.empty()) {
    throw Failure(fmt::format("{}: dataDir is not set: add a line such as dataDir=/var/lib/rookery", source));
  }
  // This check comes before myid is read. A private /tmp hides that file too, and the error would be misleading.
  if (use == Use::serve) refuse_private_tmp(draft.config, source);
  finish_membership(draft);
  draft.config.has_plain_port = draft.client_port || (!file && !draft.config.secure_port);
  if (!draft.config.has_plain_port && !draft.config.secure_port) {
    throw Failure(fmt::format("{}: clientPort is not set: add a line such as clientPort=2181", source));
  }
  check_peer_security(draft, source);
  finish_client_security(draft);
  finish_http(draft);
  finish_timeouts(draft, source);
  finish_buffers(draft, source);
  if (!draft.config.creates_directories) require_directories(draft.config, source);
  return draft.config;
}

}  // namespace rookery::config
