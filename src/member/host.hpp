#pragma once

// All that a member needs of the world. The server provides it with Asio and RocksDB; tests provide it in memory.

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "base/sasl_exchange.hpp"
#include "base/time.hpp"
#include "member/replica/environment.hpp"

namespace rookery::member {

/// A client's socket. It never calls the member from inside one of these.
class Link {
 public:
  /// Asks for one call of `Member::on_received`.
  virtual void receive() = 0;
  /// Takes what it can without waiting. If that is not all, `Member::on_writable` follows.
  virtual std::size_t send(std::string_view bytes) = 0;
  /// The member is done with the link, and hears no more from it.
  virtual void close() = 0;
  /// The subject of the certificate that the client has proved to be its own, or empty.
  virtual std::string certified_subject() const { return {}; }

 protected:
  ~Link() = default;
};

class Host : public replica::Environment {
 public:
  using VisitRecord = std::function<void(Table, std::uint64_t id, std::string_view value)>;

  virtual Now now() = 0;

  /// Asks for a call of `Member::turn` once the input that is ready has been handed over.
  virtual void request_turn() = 0;
  /// The answer, if `word` is a four-letter word.
  virtual std::optional<std::string> answer_word(std::string_view word) = 0;
  /// The server's end of a new SASL login, or null if there is no SASL.
  virtual std::unique_ptr<SaslExchange> start_sasl() { return nullptr; }

  virtual void load_checkpoint(const VisitRecord& visit) = 0;
  virtual StoredLog load_log(LogIndex checkpointed) = 0;
  virtual Buffer read_block(BlockNumber number) = 0;

  /// Returns at once; `Member::on_checkpoint_saved` follows.
  virtual void save(Checkpoint checkpoint) = 0;

 protected:
  ~Host() = default;
};

}  // namespace rookery::member
