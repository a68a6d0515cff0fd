#pragma once

// Everything that a member needs from outside, apart from its clients' links. The server provides it with Asio and
// RocksDB, and tests provide it in memory.

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "base/sasl_exchange.hpp"
#include "base/time.hpp"
#include "member/replica/environment.hpp"

namespace rookery::member {

/// The answer to a four-letter word. It may be long, so it is written in slices, between which the state may change.
class WordAnswer {
 public:
  virtual ~WordAnswer() = default;
  /// Does a fraction of a millisecond of work, and appends what that yields to `text`. Returns true at the end.
  virtual bool write_slice(std::string& text) = 0;
};

class Host : public replica::Environment {
 public:
  using VisitRecord = std::function<void(Table, std::uint64_t id, std::string_view value)>;

  virtual Now now() = 0;

  /// Asks for a call of `Member::turn` after the input that has already arrived has been delivered.
  virtual void request_turn() = 0;
  /// Returns the answer to `word`, or null if it is not a four-letter word.
  virtual std::unique_ptr<WordAnswer> answer_word(std::string_view word) = 0;
  /// Returns the server's end of a new SASL login, or null if SASL is not configured. Only background jobs call this.
  virtual std::unique_ptr<SaslExchange> start_sasl() { return nullptr; }

  virtual void load_checkpoint(const VisitRecord& visit) = 0;
  virtual StoredLog load_log(LogIndex checkpointed) = 0;
  virtual Buffer read_block(BlockNumber number) = 0;

  /// Starts to save the checkpoint and returns at once. The host calls `Member::on_checkpoint_saved` when it is
  /// durable.
  virtual void save(Checkpoint checkpoint) = 0;

 protected:
  ~Host() = default;
};

}  // namespace rookery::member
