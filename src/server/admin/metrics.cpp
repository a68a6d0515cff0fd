#include "server/admin/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>

#include "server/admin/process.hpp"

namespace rookery::admin {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

/// Collects samples and formats them for Prometheus. Samples with the same name must be added one after another.
class MetricsWriter {
 public:
  void gauge(std::string_view name, std::string_view help, auto value, Labels labels = {}) {
    add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = static_cast<double>(value);
  }

  void counter(std::string_view name, std::string_view help, auto value, Labels labels = {}) {
    add(name, help, MetricType::Counter, std::move(labels)).counter.value = static_cast<double>(value);
  }

  void histogram(std::string_view name, std::string_view help, const member::Durations& durations, Labels labels = {}) {
    auto& histogram = add(name, help, MetricType::Histogram, std::move(labels)).histogram;
    const auto& bounds = member::Durations::bounds_ns;
    histogram.sample_sum = durations.sum.count();
    for (std::size_t bucket = 0; bucket < durations.counts.size(); ++bucket) {
      histogram.sample_count += durations.counts[bucket];
      histogram.bucket.push_back({histogram.sample_count, bucket < bounds.size()
                                                              ? static_cast<double>(bounds[bucket]) / 1e9
                                                              : std::numeric_limits<double>::infinity()});
    }
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  prometheus::ClientMetric& add(std::string_view name, std::string_view help, MetricType type, Labels labels) {
    if (families_.empty() || families_.back().name != name) {
      families_.push_back({std::string(name), std::string(help), type});
    }
    prometheus::ClientMetric& sample = families_.back().metric.emplace_back();
    sample.label = std::move(labels);
    return sample;
  }

  std::vector<prometheus::MetricFamily> families_;
};

void add_requests(const MemberView& view, MetricsWriter& metrics) {
  const member::Service& service = view.member.service();
  const member::Totals& totals = service.totals;
  for (const auto& [kind, durations] : {std::pair("read", &totals.reads), std::pair("write", &totals.writes)}) {
    metrics.histogram("rookery_request_duration_seconds", "From the arrival of a request until its reply is made.",
                      *durations, {{"kind", kind}});
  }
  metrics.histogram("rookery_turn_duration_seconds", "One round of work of the thread that serves all requests.",
                    totals.turns);
  metrics.gauge("rookery_outstanding_requests", "Writes of this member that are on their way through the log.",
                view.member.commands_in_flight());
  metrics.gauge("rookery_connections", "Client connections to this member.", view.connection_count());
  metrics.counter("rookery_connections_dropped_total", "Connections closed for breaking a limit or the protocol.",
                  totals.dropped_connections);
  metrics.gauge("rookery_sessions", "Sessions of the whole ensemble.", service.machine.sessions().size());
  metrics.counter("rookery_sessions_expired_total", "Sessions of the whole ensemble that have expired.",
                  totals.expired_sessions);
}

/// Every bound is exported from the start, even at 0. Otherwise Prometheus would miss the counter's first increase.
void add_bounds(const member::Bounds& bounds, MetricsWriter& metrics) {
  for (std::size_t at = 0; at < member::bound_count; ++at) {
    const auto bound = static_cast<member::Bound>(at);
    metrics.counter("rookery_bound_reached_total", "Requests refused and connections closed at a bound.",
                    bounds.count(bound), {{"bound", std::string(name_of(bound))}});
  }
}

void add_watches(const member::Service& service, MetricsWriter& metrics) {
  const watch::Streams::Figures streams = service.streams.figures();
  metrics.gauge("rookery_watches", "Watches on this member.", service.watches.count());
  metrics.counter("rookery_watch_events_total", "Watch events sent.", service.totals.watch_events);
  metrics.gauge("rookery_streams", "Streams on this member, long polls included.", service.streams.count());
  metrics.gauge("rookery_streams_behind", "Streams that have not read to the end of the history.", streams.behind);
  metrics.gauge("rookery_stream_lag_transactions", "How far the slowest stream is behind.", streams.lag);
  metrics.counter("rookery_streams_compacted_total", "Streams that ended because the history left them behind.",
                  streams.compacted);
  metrics.gauge("rookery_history_bytes", "Size of the history.", service.history.bytes());
  metrics.gauge("rookery_history_transactions", "How far back a stream can start.",
                to_int(service.machine.last_zxid()) - to_int(service.history.floor()));
}

void add_storage(const MemberView& view, MetricsWriter& metrics) {
  const member::Service& service = view.member.service();
  const state::Tree& tree = service.machine.tree();
  metrics.gauge("rookery_nodes", "Nodes in the tree.", tree.node_count());
  metrics.gauge("rookery_ephemeral_nodes", "Ephemeral nodes in the tree.", tree.ephemeral_count());
  metrics.gauge("rookery_tree_bytes", "Size of the tree, as counted against maxTreeBytes.", tree.bytes());
  metrics.gauge("rookery_tree_max_bytes", "maxTreeBytes.", service.settings.max_tree_bytes);
  metrics.histogram("rookery_log_sync_duration_seconds", "Writing a group of log entries and syncing it.",
                    view.times.log_syncs);
  metrics.histogram("rookery_checkpoint_duration_seconds", "Saving a checkpoint.", view.times.checkpoints);
  for (const auto& [folder, bytes] : {std::pair("data", view.data_bytes()), std::pair("log", view.log_bytes())}) {
    metrics.gauge("rookery_disk_bytes", "Size of this member's files.", bytes, {{"folder", folder}});
  }
}

void add_ensemble(const MemberView& view, MetricsWriter& metrics) {
  const member::Service& service = view.member.service();
  const replica::Replica& replica = view.member.replica();
  const replica::Driver& driver = replica.driver();
  metrics.gauge("rookery_info", "The release, and this member's id.", 1,
                {{"version", ROOKERY_VERSION}, {"id", std::to_string(service.settings.member)}});
  metrics.gauge("rookery_ensemble_info", "The random id of this member's ensemble, or 0 while it has no data.", 1,
                {{"ensemble", fmt::format("{:x}", driver.log().membership().ensemble)}});
  metrics.gauge("rookery_leader", "1 if this member leads.",
                driver.is_leader() && view.member.condition().has_leader());
  metrics.gauge("rookery_term", "Rises with each election.", driver.term());
  metrics.gauge("rookery_voters", "Members that have a vote.", driver.log().membership().voters());

  const std::int64_t own = to_int(service.machine.last_zxid());
  std::int64_t newest = own;
  for (const ServerLine& server : service.machine.roster()) {
    if (server.id == service.settings.member) continue;
    const replica::Peers::Peer* peer = replica.peers().reachable(server.id, service.now.steady);
    metrics.gauge("rookery_peer_up", "1 if that member has been heard just now.", peer != nullptr,
                  {{"peer", std::to_string(server.id)}});
    if (peer != nullptr) newest = std::max(newest, to_int(peer->zxid));
  }
  metrics.gauge("rookery_replication_lag_transactions", "How far this member is behind the furthest that it hears.",
                newest - own);
}

void add_health(const MemberView& view, MetricsWriter& metrics) {
  using replica::Ailment;
  const replica::Condition& condition = view.member.condition();
  metrics.gauge("rookery_ready", "1 if this member serves, has caught up and has its vote.", condition.is_ready());
  for (const Ailment ailment : {Ailment::log, Ailment::checkpoint, Ailment::behind}) {
    metrics.gauge("rookery_sick", "1 while this member is sick for that cause.", condition.ailment == ailment,
                  {{"cause", std::string(name_of(ailment))}});
  }
  metrics.gauge("rookery_stepped_aside", "1 while this member leaves its clients to the healthier ones.",
                condition.readiness == replica::Readiness::stepped_aside);
  const std::chrono::duration<double> behind =
      view.member.replica().health().time_behind(view.member.service().now.steady);
  metrics.gauge("rookery_replication_lag_seconds",
                "For how long this member has known of a committed write without applying it.", behind.count());
}

void add_process(const MemberView& view, MetricsWriter& metrics) {
  const ProcessUsage process = process_usage();
  metrics.counter("rookery_loop_cpu_seconds_total", "Processor time of the thread that serves all requests.",
                  process.thread_cpu_seconds);
  metrics.counter("process_cpu_seconds_total", "Processor time of all threads.", process.cpu_seconds);
  metrics.gauge("process_resident_memory_bytes", "Resident size.", process.resident_bytes);
  metrics.gauge("process_open_fds", "Open file descriptors.", process.open_descriptors);
  metrics.gauge("process_max_fds", "The limit on open file descriptors.", process.max_descriptors);
  metrics.gauge("process_start_time_seconds", "When the server started, in Unix time.", view.started.unix_ms / 1000);
}

}  // namespace

std::string metrics_text(const MemberView& view) {
  MetricsWriter metrics;
  add_requests(view, metrics);
  add_bounds(view.member.service().bounds, metrics);
  add_watches(view.member.service(), metrics);
  add_storage(view, metrics);
  add_ensemble(view, metrics);
  add_health(view, metrics);
  add_process(view, metrics);
  return metrics.text();
}

}  // namespace rookery::admin
