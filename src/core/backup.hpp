#pragma once

#include <string_view>

#include "core/connection.hpp"
#include "core/service.hpp"

namespace rookery::core {

/// Answers wire::OpCode::read_checkpoint into `reply`. The checkpoint holds all up to `applied` at the first request.
Error read_checkpoint(Connection& connection, std::string_view body, LogIndex applied, Service& service, Host& host,
                      Buffer& reply);

}  // namespace rookery::core
