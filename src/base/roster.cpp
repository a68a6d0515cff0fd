#include "base/roster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/address.hpp"
#include "base/text.hpp"

namespace rookery {
namespace {

/// Removes the text up to and including the first `separator`, and returns the part before the separator, trimmed. If
/// there is no separator, takes all of `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return trimmed(taken);
}

template <class Number>
bool read_positive(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number > 0;
}

/// Removes "HOST:" or "[HOST]:" from the start of `text` and stores the host. Returns false if the host is malformed.
bool take_host(std::string_view& text, std::string& host) {
  text = trimmed(text);
  if (text.starts_with('[')) {
    host = take_until(text, ']').substr(1);
    if (!take_until(text, ':').empty()) return false;
  } else {
    host = take_until(text, ':');
  }
  const auto belongs = [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::string_view(".-_:%").find(static_cast<char>(character)) != std::string_view::npos;
  };
  return !host.empty() && std::ranges::all_of(host, belongs);
}

bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, [](unsigned char character) { return std::tolower(character); });
}

}  // namespace

std::optional<ServerLine> ServerLine::parse(std::string_view line) {
  constexpr std::string_view prefix = "server.";
  ServerLine server;
  const std::string_view key = take_until(line, '=');
  if (!key.starts_with(prefix) || !read_positive(key.substr(prefix.size()), server.id)) return std::nullopt;

  std::string_view peer = take_until(line, ';');
  if (!take_host(peer, server.host) || !read_positive(take_until(peer, ':'), server.peer_port) ||
      !read_positive(take_until(peer, ':'), server.election_port)) {
    return std::nullopt;
  }
  const std::string_view role = trimmed(peer);
  server.is_observer = is_word(role, "observer");
  if (!role.empty() && !server.is_observer && !is_word(role, "participant")) return std::nullopt;

  if (trimmed(line).empty()) return server;
  server.client_host = "0.0.0.0";
  if (line.find(':') != std::string_view::npos && !take_host(line, server.client_host)) return std::nullopt;
  if (!read_positive(trimmed(line), server.client_port)) return std::nullopt;
  return server;
}

std::string ServerLine::text() const {
  std::string line = fmt::format("server.{}={}:{}:{}", id, host_and_port(host, peer_port), election_port,
                                 is_observer ? "observer" : "participant");
  if (client_port != 0) line += ';' + host_and_port(client_host, client_port);
  return line;
}

std::optional<Roster> parse_roster(std::string_view lines) {
  Roster roster;
  for (const std::string_view line : split_list(lines, ",\n")) {
    std::optional<ServerLine> server = ServerLine::parse(line);
    if (!server) return std::nullopt;
    roster.push_back(std::move(*server));
  }
  std::ranges::sort(roster, {}, &ServerLine::id);
  if (std::ranges::adjacent_find(roster, {}, &ServerLine::id) != roster.end()) return std::nullopt;
  return roster;
}

std::string text_of(const Roster& roster) {
  std::string text;
  for (const ServerLine& server : roster) text += server.text() + '\n';
  return text;
}

const ServerLine* find_line(const Roster& roster, MemberId id) {
  const auto found = std::ranges::find(roster, id, &ServerLine::id);
  return found == roster.end() ? nullptr : &*found;
}

std::vector<std::string_view> split_list(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (!trimmed(part).empty()) parts.push_back(trimmed(part));
  }
  return parts;
}

}  // namespace rookery
