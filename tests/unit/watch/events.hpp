#pragma once

// setWatches2 and its events, as a client meets them.

#include <string>
#include <vector>

#include "support/wire_client.hpp"

namespace rookery::test {

using Paths = std::vector<std::string>;

struct Event {
  Zxid zxid;
  EventType type;
  std::string path;
};

inline Request set_watches(Zxid since, const Paths& exists, const Paths& persistent, const Paths& recursive) {
  return {wire::OpCode::set_watches2, wire::encode(since, Paths{}, exists, Paths{}, persistent, recursive)};
}

/// Those that came before the reply.
inline std::vector<Event> events_of(const WireClient& client) {
  std::vector<Event> events;
  for (const Message& message : client.inbox) {
    if (message.xid != wire::xid::event) break;
    const auto event = message.as<wire::WatchEvent>();
    events.push_back({message.zxid, event.type, std::string(event.path)});
  }
  return events;
}

}  // namespace rookery::test
