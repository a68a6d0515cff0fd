#pragma once

// An operator's questions about the whole ensemble, each as a series of steps. The Inspector runs them.

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/limits.hpp"
#include "member/inspect/inquiry.pb.h"
#include "member/requests/connections.hpp"

namespace rookery::member {

/// What the members have said to an inquiry's last question.
struct Answers {
  std::map<MemberId, pb::Answer> given;
  std::vector<MemberId> silent;  ///< To that or an earlier question.

  void name_silent(auto& reply) const { reply.mutable_silent()->Add(silent.begin(), silent.end()); }
};

class Inquiry {
 public:
  struct Reply {
    Error error = Error::ok;
    std::string body;
  };
  struct NextTurn {};
  /// The body of an expire_session for the log. The next step comes once it is applied.
  struct Expiry {
    std::string body;
  };
  /// A question goes to every member, this one included.
  using Step = std::variant<Reply, NextTurn, pb::Question, Expiry>;

  virtual ~Inquiry() = default;
  /// Takes a short time, however large the ensemble's state is.
  virtual Step advance(const Connection& asker, const Answers& answers) = 0;
};

// Each is null if the body is malformed.
std::unique_ptr<Inquiry> list_sessions(std::string_view body, const Service& service);
std::unique_ptr<Inquiry> expire_session(std::string_view body, const Service& service, const replica::Replica& replica);
std::unique_ptr<Inquiry> inspect_lock(std::string_view body, const Service& service);
std::unique_ptr<Inquiry> list_watches(std::string_view body);
std::unique_ptr<Inquiry> list_hot_paths(std::string_view body, const Service& service);

// A member's own answers.
pb::Answer find_connections(const pb::Question::Connections& asked, const Service& service,
                            const Connections& connections);
pb::Answer find_watches(const pb::Question::Watches& asked, const Service& service);
pb::Answer find_busiest(const Service& service);
pb::Answer find_figures(const pb::Question::Figures& asked, const Service& service);

/// For each session of the question, what the member of its latest connection says of it, or null.
std::vector<const wire::pb::SessionList::Session*> merge_connections(const pb::Question::Connections& asked,
                                                                     const Answers& answers, const Service& service);
void describe(const Connection& connection, MemberId member, wire::pb::Attachment& out);

inline std::uint32_t page_size(std::uint32_t limit) {
  return limit == 0 ? limits::usual_listed : std::min(limit, limits::most_listed);
}

/// Leaves the first `count` by that order, sorted.
void keep_first(auto& items, std::size_t count, const auto& order, const auto& key) {
  const auto end = items.begin() + static_cast<std::ptrdiff_t>(std::min(count, items.size()));
  std::ranges::partial_sort(items, end, order, key);
  items.erase(end, items.end());
}

}  // namespace rookery::member
