#pragma once

#include <optional>

#include "simulation/ensemble.hpp"

namespace rookery::test {

/// A plain client that shows whether one member makes progress. It opens a session there, and writes at a steady pace.
/// If its connection closes, or a reply takes two thirds of its timeout, it starts again with a new session.
class Visitor {
 public:
  Visitor(Ensemble& ensemble, Node& node, Millis timeout, Duration pace, std::size_t value_bytes)
      : timeline_(ensemble.timeline), node_(node), timeout_(timeout), pace_(pace), value_(value_bytes, 'v') {}

  /// Must be called every few milliseconds, for as long as the client is to live.
  void step();

  MemberId member() const { return node_.id(); }
  SessionId session() const { return wire_.session; }
  Instant last_sent() const { return last_sent_; }

  std::size_t dials = 0;
  std::size_t writes = 0;  ///< Those that were answered with success.

 private:
  void note_sent();

  const Timeline& timeline_;
  Node& node_;
  Millis timeout_;
  Duration pace_;
  std::string value_;

  WireClient wire_;
  Instant last_sent_;
  bool awaits_reply_ = false;
};

}  // namespace rookery::test
