#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/member.hpp"
#include "server/config.hpp"

namespace rookery::admin {

/// What the four-letter words tell about.
struct Subject {
  core::Member& member;
  const server::Config& config;
  Now started;
  std::function<std::uint64_t()> data_bytes;
  std::function<std::uint64_t()> log_bytes;
};

/// The answer to one of ZooKeeper's four-letter words, in the shape that monitors parse; nothing for any other text.
std::optional<std::string> answer_word(const Subject& subject, std::string_view word);

}  // namespace rookery::admin
