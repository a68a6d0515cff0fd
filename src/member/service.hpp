#pragma once

#include "member/bounds.hpp"
#include "member/host.hpp"
#include "member/settings.hpp"
#include "member/state/machine.hpp"
#include "member/totals.hpp"
#include "member/watch/history.hpp"
#include "member/watch/streams.hpp"
#include "member/watch/table.hpp"

namespace rookery::member {

/// What requests act on: the replicated state, and this member's watches on it.
struct Service {
  Service(Settings given, Host& host)
      : settings(std::move(given)),
        now(host.now()),
        history({settings.history_age, settings.history_bytes},
                {.read_block = [&host](BlockNumber number) { return host.read_block(number); },
                 .on_data_volume = std::bind_front(&Host::run_in_background, &host, replica::Resource::data_volume),
                 .on_processor =
                     [&host](std::function<void()> job) {
                       host.run_in_background(replica::Resource::processor, std::move(job), nullptr);
                     },
                 .now = [this] { return now.steady; }}),
        outbox(settings.max_buffer_bytes / 2),
        allowance(settings.max_connection_watch_bytes, settings.max_watch_bytes),
        watches(machine, outbox, allowance, hot_paths),
        streams(machine, history, outbox, allowance, hot_paths) {}

  const Settings settings;
  Now now;  ///< The clock is read once for each call into the member.
  state::Machine machine;
  watch::History history;
  watch::Outbox outbox;
  watch::Allowance allowance;
  watch::HotPaths hot_paths;
  watch::Table watches;
  watch::Streams streams;
  Totals totals;
  Traffic traffic;
  Bounds bounds;
  LogLimit client_warnings;        ///< Keeps clients from flooding the log with refusals and failed logins.
  LogIndex checkpoint_wanted = 0;  ///< A backup waits for a checkpoint that reaches this log index.
  LogIndex checkpoint_saved = 0;   ///< The log index of the last checkpoint that this run has saved.
};

}  // namespace rookery::member
