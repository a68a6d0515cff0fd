#pragma once

#include "core/bounds.hpp"
#include "core/host.hpp"
#include "core/settings.hpp"
#include "core/totals.hpp"
#include "state/machine.hpp"
#include "watch/history.hpp"
#include "watch/streams.hpp"
#include "watch/table.hpp"

namespace rookery::core {

/// What requests act on: the replicated state, and this member's watches on it.
struct Service {
  Service(Settings given, Host& host)
      : settings(std::move(given)),
        now(host.now()),
        history({settings.history_age, settings.history_bytes},
                [&host](BlockNumber number) { return host.read_block(number); }),
        outbox(settings.max_buffer_bytes / 2),
        allowance(settings.max_connection_watch_bytes, settings.max_watch_bytes),
        watches(machine, outbox, allowance, heat),
        streams(machine, history, outbox, allowance, heat) {}

  const Settings settings;
  Now now;  ///< Read once for each call into the member.
  state::Machine machine;
  watch::History history;
  watch::Outbox outbox;
  watch::Allowance allowance;
  watch::Heat heat;
  watch::Table watches;
  watch::Streams streams;
  Totals totals;
  Bounds bounds;
  LogIndex checkpoint_wanted = 0;  ///< A backup waits for one that reaches this far.
  LogIndex checkpoint_saved = 0;   ///< The last since the start.
};

}  // namespace rookery::core
