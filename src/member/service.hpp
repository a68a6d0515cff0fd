#pragma once

#include <optional>

#include "member/addresses.hpp"
#include "member/bounds.hpp"
#include "member/host.hpp"
#include "member/settings.hpp"
#include "member/state/machine.hpp"
#include "member/totals.hpp"
#include "member/turn_timer.hpp"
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
        allowance(settings.max_connection_watch_bytes, settings.max_watch_bytes),
        event_sender(outbox, allowance, shared_values),
        watches(machine, event_sender, allowance, hot_paths),
        streams(machine, history, outbox, allowance, hot_paths),
        timer(host) {}

  /// The zxid that replies carry. It does not show a transaction until all of that transaction's events are out.
  Zxid visible_zxid() const { return zxid_before_transaction ? *zxid_before_transaction : machine.last_zxid(); }
  bool is_mid_transaction() const { return zxid_before_transaction.has_value(); }

  const Settings settings;
  Now now;  ///< The clock is read once for each call into the member.
  state::Machine machine;
  /// Set while a large transaction is partly applied. Clients may then read only the nodes that it has not changed.
  std::optional<Zxid> zxid_before_transaction;
  Addresses addresses;
  watch::SharedValues shared_values;
  watch::History history;
  watch::Outbox outbox;
  watch::Allowance allowance;
  watch::EventSender event_sender;
  watch::HotPaths hot_paths;
  watch::Table watches;
  watch::Streams streams;
  TurnTimer timer;
  Totals totals;
  Traffic traffic;
  Bounds bounds;
  LogLimit client_warnings;        ///< Keeps clients from flooding the log with refusals and failed logins.
  LogIndex checkpoint_wanted = 0;  ///< A backup waits for a checkpoint that reaches this log index.
  LogIndex checkpoint_saved = 0;   ///< The log index of the last checkpoint that this run has saved.
};

}  // namespace rookery::member
