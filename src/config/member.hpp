#pragma once

// Who the members of an ensemble are: the server.N lines and the file myid.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/durable.hpp"
#include "config/properties.hpp"

namespace rookery::config {

/// server.ID=HOST:QUORUM_PORT:ELECTION_PORT[:participant|:observer][;[CLIENT_HOST:]CLIENT_PORT]
struct Member {
  MemberId id = 0;
  bool observer = false;
  std::string client_address;  ///< Empty means every interface.
  std::optional<std::uint16_t> client_port;
};

/// Throws Failure.
Member parse_member(const Property& line);

/// Nothing if `data_dir` has no file myid. Throws Failure if that holds no id.
std::optional<MemberId> read_my_id(const std::filesystem::path& data_dir);

}  // namespace rookery::config
