#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "member/replica/replica.hpp"
#include "member/requests/connection.hpp"
#include "member/service.hpp"

namespace rookery::member {

/// What a connection's first frame leads to.
struct Greeting {
  enum class Step {
    refuse,    ///< Close without a reply, so that the client tries another server and keeps its session.
    propose,   ///< Opening or attaching the session goes through the log.
    answered,  ///< It has a local session, on a member that serves read-only.
  };

  Step step = Step::refuse;
  wire::OpCode command{};
  std::string text;            ///< The command's body, or the reason for a refusal.
  std::optional<Bound> bound;  ///< The one that a refusal is due to, if any.
  SessionId resumes{};         ///< The session whose password the client has shown.
};

/// Only a member without a quorum does. One that is sick or behind sends its clients to the members that serve.
bool serves_read_only(const Service& service, const replica::Replica& replica);

Greeting greet(Connection& connection, std::string_view frame, const Service& service, const replica::Replica& replica,
               Host& host);

/// Once the command has been applied. Returns the reason if the connection is to be closed without a reply instead.
std::string finish_greeting(Connection& connection, const state::Outcome& outcome, const Service& service);

}  // namespace rookery::member
