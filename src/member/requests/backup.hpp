#pragma once

#include <string_view>

#include "member/requests/connection.hpp"
#include "member/service.hpp"

namespace rookery::member {

/// Answers wire::OpCode::read_checkpoint into `reply`. The checkpoint holds all up to `applied` at the first request.
Error read_checkpoint(Connection& connection, std::string_view body, LogIndex applied, Service& service, Host& host,
                      Buffer& reply);

}  // namespace rookery::member
