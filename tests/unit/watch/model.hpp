#pragma once

#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "support/wire_client.hpp"

namespace rookery::test {

/// Who may read a node, as a set of bits. Readers are told apart by their addresses, and anyone may write.
using Audience = unsigned;
inline constexpr Audience everyone = 3;

inline std::string address_of(Audience reader) { return "10.0.0." + std::to_string(reader); }
Acl acl_for(Audience audience);

/// One change, and the node as it left it.
struct Step {
  Zxid zxid{};
  ChangeType type{};
  std::string path;
  std::optional<std::string> data;
  Zxid czxid{};
  Zxid mzxid{};
  std::int32_t version = 0;
  Audience audience = everyone;
  Audience old_audience = everyone;
  bool is_ephemeral = false;
  int node = 0;  ///< Tells apart nodes of one path, even those that one multi made.
};

/// A member under random writes, and a plain list of all that they changed, kept without asking the member.
class Model {
 public:
  explicit Model(std::uint64_t seed);

  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  std::string random_path();

  /// One transaction. The host runs only until it is answered, so readers lag behind.
  void write();
  void restart();

  const std::vector<Step>& steps() const { return steps_; }
  /// The index of the first step above `zxid`.
  std::size_t first_after(Zxid zxid) const;
  /// Null if there was no such node then.
  const Step* node_at(const std::string& path, Zxid zxid) const;
  std::vector<const Step*> nodes_at(Zxid zxid) const;
  /// Whether the node of `step` existed at `zxid` and was closed to `reader`.
  bool is_closed_at(const Step& step, Audience reader, Zxid zxid) const;
  /// The same for any time from `from` to `to`, and for any node with that path and czxid, as the server sees it.
  bool is_closed_between(const Step& step, Audience reader, Zxid from, Zxid to) const;
  Zxid last_zxid() { return host.service().machine.last_zxid(); }

  FakeClock clock;
  MemoryHost host;
  bool keeps_all_history = false;

 private:
  using Nodes = std::map<std::string, Step>;

  std::optional<Request> plan_step(Nodes& nodes, std::vector<Step>& steps, bool is_large);
  void connect();
  void set_acl();
  void end_session();
  void commit(const Request& request, std::vector<Step> steps);

  std::mt19937_64 random_;
  bool has_acls_ = false;
  WireClient writer_;
  Nodes nodes_;
  std::vector<Step> steps_;
  std::map<std::string, std::vector<std::size_t>> steps_by_path_;
  std::vector<std::string> ephemerals_;  ///< Oldest first, which is the order in which they go.
  int values_ = 0;
};

}  // namespace rookery::test
