#include "server/server.hpp"

#include <openssl/rand.h>

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/clock.hpp"
#include "member/member.hpp"
#include "member/requests/audit.hpp"
#include "net/threads.hpp"
#include "security/sasl.hpp"
#include "server/admin/words.hpp"
#include "server/admin_token.hpp"
#include "server/clients/http_port.hpp"
#include "server/clients/listener.hpp"
#include "server/peers/peer_bridge.hpp"
#include "server/store/store.hpp"
#include "server/worker.hpp"

namespace rookery::server {
namespace {

namespace asio = boost::asio;

/// A leader that is told to stop waits for at most this long for another member to take over.
constexpr Millis hand_over_time{2'000};
/// How often the sizes of the data folders are measured for monitors, unless a disk hangs.
constexpr Millis measuring_interval{1'000};

config::Config completed(config::Config config) {
  if (config.log_dir.empty()) config.log_dir = config.data_dir;
  return config;
}

Phase phase_of(const replica::Condition& condition) {
  if (condition.is_serving()) return Phase::serving;
  return condition.readiness == replica::Readiness::stepped_aside ? Phase::stepped_aside : Phase::without_quorum;
}

}  // namespace

/// The member's host. The core thread runs the member. Other threads serve the sockets, sync the log, save checkpoints
/// and run the member's background jobs.
class Server::Loop final : public member::Host {
 public:
  Loop(config::Config config, rocksdb::Env* env)
      : config_(completed(std::move(config))),
        store_({config_.data_dir, config_.log_dir, env}),
        listener_(sockets_, config_),
        peer_links_(io_, *threads_.loops().back(), config_, store_.id(),
                    {[this](MemberId peer) { member_->on_peer_up(peer); },
                     [this](MemberId peer) { member_->on_peer_down(peer); },
                     [this](MemberId peer, std::string_view envelope, std::string attachment) {
                       member_->on_peer_message(peer, envelope, std::move(attachment));
                     }}),
        http_port_(sockets_, config_, [this] { return view(); }) {
    config_.client_port = listener_.port();
    config_.secure_port = listener_.secure_port();
    if (config_.sasl.is_on()) sasl_.emplace(config_.sasl);
    config_.settings.admin_token = ensure_admin_token(config_.data_dir);
    data_size_.bytes = store_.data_bytes();
    log_size_.bytes = store_.log_bytes();
    start_member();
  }

  /// The I/O threads must end before anything that they use is destroyed, also if `run` has thrown.
  ~Loop() { threads_.stop(); }

  std::uint16_t client_port() const { return config_.client_port; }

  void run() {
    if (config_.settings.audit) member::audit(nullptr, "serverStart");
    log::info("ioThreads is {}", config_.io_threads);
    threads_.start();
    io_.run();
    // Closing the store may wait for a disk that hangs, and the clients must not wait with it.
    listener_.close_connections();
    http_port_.close_connections();
    sockets_.transports.flush();
    threads_.stop();
    sockets_.transports.close_all();
    if (config_.settings.audit) member::audit(nullptr, "serverStop");
  }

  void stop() {
    asio::post(io_, [this] {
      enter(Phase::stopping);
      if (!stop_by_) stop_by_ = now().steady + (member_->hand_over() ? hand_over_time : Millis(0));
    });
  }

  void halt() { io_.stop(); }

  void stop_on_signals() {
    signals_.emplace(io_, SIGTERM, SIGINT).async_wait([this](boost::system::error_code /*error*/, int /*signal*/) {
      log::info("stopping");
      stop();
    });
  }

  void on_phase(std::function<void(Phase)> observer) { phase_observer_ = std::move(observer); }

  Now now() override {
    const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
    return {current_time(), std::chrono::duration_cast<Millis>(since_epoch).count()};
  }

  std::string random_bytes(std::size_t count) override {
    std::string bytes(count, '\0');
    ROOKERY_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1);
    return bytes;
  }

  void request_turn() override {
    if (turn_requested_) return;
    turn_requested_ = true;
    asio::post(io_, [this] { take_turn(); });
  }

  std::unique_ptr<member::WordAnswer> answer_word(std::string_view word) override {
    return admin::answer_word(view(), word);
  }

  std::unique_ptr<SaslExchange> start_sasl() override { return sasl_ ? sasl_->start() : nullptr; }

  replica::PeerNetwork& network() override { return peer_links_.network(); }
  replica::DiskId disk_id() override { return store_.id(); }
  void load_checkpoint(const VisitRecord& visit) override { store_.load_checkpoint(visit); }
  StoredLog load_log(LogIndex checkpointed) override { return store_.load_log(checkpointed); }
  LogEntry read_entry(LogIndex index) override { return store_.read_entry(index); }
  Buffer read_block(BlockNumber number) override { return store_.read_block(number); }
  std::unique_ptr<SnapshotReader> read_snapshot() override { return store_.read_snapshot(); }
  std::unique_ptr<SnapshotWriter> write_snapshot() override { return store_.write_snapshot(); }
  std::uint64_t free_log_bytes() override { return free_log_bytes_; }
  void write_log(LogWrite write) override { log_writer_->push(std::move(write)); }
  void save(Checkpoint checkpoint) override { saver_->push(std::move(checkpoint)); }

  void run_in_background(replica::Resource resource, std::function<void()> job, std::function<void()> done) override {
    background_[static_cast<std::size_t>(resource)]->push({std::move(job), std::move(done)});
  }

 private:
  struct BackgroundJob {
    std::function<void()> job;
    std::function<void()> done;
  };

  struct FolderSize {
    std::atomic<std::uint64_t> bytes = 0;
    std::atomic<bool> is_being_measured = false;
  };

  admin::MemberView view() {
    return {*member_,
            config_,
            times_,
            started_,
            [this] { return data_size_.bytes.load(); },
            [this] { return log_size_.bytes.load(); }};
  }

  /// Starts a background job that measures a folder's size, unless the last such job has not finished.
  void measure(FolderSize& size, replica::Resource volume, std::uint64_t (store::Store::*bytes)() const) {
    if (size.is_being_measured.exchange(true)) return;
    const auto job = [this, &size, bytes] {
      try {
        size.bytes = std::invoke(bytes, store_);
      } catch (const Failure& failure) {
        log::debug("{}", failure.what());  // A figure for monitors is no reason to stop the server.
      }
      size.is_being_measured = false;
    };
    run_in_background(volume, job, nullptr);
  }

  void measure_folders_if_due(Instant time) {
    if (time < next_measurement_) return;
    next_measurement_ = time + measuring_interval;
    measure(data_size_, replica::Resource::data_volume, &store::Store::data_bytes);
    measure(log_size_, replica::Resource::log_volume, &store::Store::log_bytes);
  }

  void start_member() {
    data_size_.is_being_measured = log_size_.is_being_measured = false;  // The old workers have dropped their jobs.
    log_writer_.emplace([this, generation = ++generation_](std::vector<LogWrite>& writes) {
      return report(
          generation, times_.log_syncs, [&] { store_.write_log(writes); },
          [this, count = writes.size()] { member_->on_log_written(count); });
    });
    saver_.emplace([this, generation = generation_](std::vector<Checkpoint>& checkpoints) {
      return report(
          generation, times_.checkpoints,
          [&] {
            store_.save(std::move(checkpoints.front()));
            free_log_bytes_ = std::filesystem::space(config_.log_dir).available;
          },
          [this] { member_->on_checkpoint_saved(); });
    });
    for (std::optional<Worker<BackgroundJob>>& worker : background_)
      worker.emplace(
          [this, generation = generation_](std::vector<BackgroundJob>& jobs) { return run(generation, jobs); });
    http_port_.start(member_.emplace(config_.settings, *this));
  }

  void install_snapshot_if_ready() {
    const std::unique_ptr<SnapshotWriter> snapshot = member_->take_snapshot();
    if (!snapshot) return;
    listener_.close_connections();
    http_port_.close_connections();
    member_.reset();
    log_writer_.reset();
    saver_.reset();
    for (std::optional<Worker<BackgroundJob>>& worker : background_) worker.reset();
    snapshot->commit();
    start_member();
    if (listening_) listener_.start(*member_);
  }

  /// Runs `job` on the calling worker thread, and then has the core thread record its time and call `done`. `done` is
  /// skipped if a snapshot has replaced the member meanwhile. If `job` throws, the core thread throws the same.
  bool report(std::uint64_t generation, member::Durations& times, const auto& job, auto done) {
    try {
      const Instant start = now().steady;
      job();
      asio::post(io_, [this, generation, done, &times, took = now().steady - start] {
        times.add(took);
        if (generation == generation_) done();
      });
      return true;
    } catch (...) {
      asio::post(io_, [failure = std::current_exception()] { std::rethrow_exception(failure); });
      return false;
    }
  }

  bool run(std::uint64_t generation, std::vector<BackgroundJob>& jobs) {
    try {
      for (BackgroundJob& next : jobs) {
        std::exchange(next.job, nullptr)();
        if (!next.done) continue;
        asio::post(io_, [this, generation, done = std::move(next.done)] {
          if (generation == generation_) member_->on_job_done(done);
        });
      }
      return true;
    } catch (...) {
      asio::post(io_, [failure = std::current_exception()] { std::rethrow_exception(failure); });
      return false;
    }
  }

  void take_turn() {
    install_snapshot_if_ready();
    turn_requested_ = false;
    const Instant next = member_->turn();
    const Instant turn_time = member_->service().now.steady;
    const MemberId leader = member_->replica().peers().leader();
    const bool has_successor = leader != 0 && leader != config_.settings.member;
    if (stop_by_ && (has_successor || !member_->condition().has_leader() || turn_time >= *stop_by_)) return io_.stop();
    if (!listening_) listen_if_due();
    measure_folders_if_due(turn_time);
    if (listening_ && !stop_by_) enter(phase_of(member_->condition()));
    if (next <= turn_time) return request_turn();
    if (next >= alarm_) return;  // Setting the timer is a system call, and a turn too early does no harm.
    alarm_ = next;
    timer_.expires_at(on_steady_clock(alarm_));
    timer_.async_wait([this](boost::system::error_code replaced) {
      if (replaced) return;
      alarm_ = Instant::max();
      request_turn();
    });
  }

  void enter(Phase phase) {
    if (phase == phase_) return;
    phase_ = phase;
    if (phase_observer_) phase_observer_(phase);
  }

  /// While a single server replays its log, clients wait in the kernel's backlog. A member of an ensemble accepts them
  /// at once and closes their connections, so that they try another member.
  void listen_if_due() {
    const replica::Readiness readiness = member_->condition().readiness;
    const bool is_replaying =
        readiness == replica::Readiness::no_quorum || readiness == replica::Readiness::catching_up;
    if (member_->replica().is_alone() && is_replaying) return;
    listening_ = true;
    listener_.start(*member_);
    log::info("Rookery {} is listening on {}, with {} nodes in {}", ROOKERY_VERSION, listener_.address(),
              member_->service().machine.tree().node_count(), config_.data_dir.string());
  }

  config::Config config_;
  Now started_ = now();
  admin::HostTimes times_;
  asio::io_context io_{1};
  net::Threads threads_{io_, config_.io_threads};
  asio::steady_timer timer_{io_};
  std::optional<asio::signal_set> signals_;
  Instant alarm_ = Instant::max();
  std::optional<Instant> stop_by_;
  bool turn_requested_ = false;
  bool listening_ = false;
  Phase phase_ = Phase::loading;
  std::function<void(Phase)> phase_observer_;

  std::atomic<std::uint64_t> free_log_bytes_ = 0;  ///< Set by the checkpoint thread, which may wait for a disk.
  FolderSize data_size_;
  FolderSize log_size_;
  Instant next_measurement_;

  std::optional<security::SaslServer> sasl_;
  store::Store store_;
  Sockets sockets_{threads_, config_};
  Listener listener_;
  PeerBridge peer_links_;
  HttpPort http_port_;

  // Installing a snapshot replaces the member and its workers, and increments the generation.
  std::uint64_t generation_ = 0;
  std::optional<Worker<LogWrite>> log_writer_;
  std::optional<Worker<Checkpoint>> saver_;
  std::array<std::optional<Worker<BackgroundJob>>, 3> background_;  ///< Indexed by replica::Resource.
  std::optional<member::Member> member_;
};

Server::Server(config::Config config, rocksdb::Env* env) : loop_(std::make_unique<Loop>(std::move(config), env)) {}
Server::~Server() = default;

std::uint16_t Server::client_port() const { return loop_->client_port(); }
void Server::stop_on_signals() { loop_->stop_on_signals(); }
void Server::on_phase(std::function<void(Phase)> observer) { loop_->on_phase(std::move(observer)); }
void Server::run() { loop_->run(); }
void Server::stop() { loop_->stop(); }
void Server::halt() { loop_->halt(); }

}  // namespace rookery::server
