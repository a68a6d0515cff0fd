#pragma once

// An inquiry is an operator's request about the whole ensemble, such as a list of its sessions. It is answered in a
// series of short steps, which the Inspector runs. A step may put a question to every member.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/limits.hpp"
#include "member/inspect/inquiry.pb.h"
#include "member/requests/client_sessions.hpp"

namespace rookery::member {

/// What the members have said to an inquiry's last question.
struct Answers {
  std::map<MemberId, pb::Answer> given;
  std::vector<MemberId> silent;  ///< The members that did not answer that question or an earlier one.

  void name_silent(auto& reply) const { reply.mutable_silent()->Add(silent.begin(), silent.end()); }
};

class Inquiry {
 public:
  struct Reply {
    Error error = Error::ok;
    std::string body;
  };
  struct NextTurn {};
  /// Proposes an expire_session command with this body. The next step comes once the command has been applied.
  struct Expiry {
    std::string body;
  };
  /// A question goes to every member, this one included.
  using Step = std::variant<Reply, NextTurn, pb::Question, Expiry>;

  virtual ~Inquiry() = default;
  /// Takes the next step. A step must be short, however large the ensemble's state is.
  virtual Step advance(const ClientSession& asker, const Answers& answers) = 0;
};

struct InquiryContext {
  const Service& service;
  const replica::Replica& replica;
};

// The handlers of the ROOKERY_INQUIRY rows in wire/operations.def. The dispatch in inspector.cpp calls them.
std::unique_ptr<Inquiry> list_sessions(const InquiryContext& context, const wire::pb::ListSessions& request);
std::unique_ptr<Inquiry> expire_session(const InquiryContext& context, const wire::pb::ExpireSession& request);
std::unique_ptr<Inquiry> inspect_lock(const InquiryContext& context, const wire::pb::InspectLock& request);
std::unique_ptr<Inquiry> list_watches(const InquiryContext& context, const wire::pb::ListWatches& request);
std::unique_ptr<Inquiry> list_hot_paths(const InquiryContext& context, const wire::pb::ListHotPaths& request);

/// Makes this member's own answer to a question, in slices between which the state may change.
class Answering {
 public:
  virtual ~Answering() = default;
  /// Returns the answer, or nothing if the slice ends first.
  virtual std::optional<pb::Answer> run(watch::WorkMeter& work) = 0;
};

// These make this member's own answer to each kind of question. The two that return an Answering may have to look at
// any number of watches. The work of the other two is bounded by the size of the question.
pb::Answer find_connections(const pb::Question::Connections& asked, const Service& service,
                            const ClientSessions& clients);
std::unique_ptr<Answering> find_watches(const pb::Question::Watches& asked, const Service& service);
std::unique_ptr<Answering> find_busiest(const Service& service);
pb::Answer find_figures(const pb::Question::Figures& asked, const Service& service);

/// Returns one entry for each session in the question: the answer of the member that has the session's latest
/// connection, or null if no member has it.
std::vector<const wire::pb::SessionList::Session*> merge_connections(const pb::Question::Connections& asked,
                                                                     const Answers& answers, const Service& service);
void describe(const Endpoint& peer, MemberId member, wire::pb::Attachment& out);

inline std::uint32_t page_size(std::uint32_t limit) {
  return limit == 0 ? limits::usual_listed : std::min(limit, limits::most_listed);
}

/// Sorts the first `count` items by `order` and `key`, and removes the others.
void keep_first(auto& items, std::size_t count, const auto& order, const auto& key) {
  const auto end = items.begin() + static_cast<std::ptrdiff_t>(std::min(count, items.size()));
  std::ranges::partial_sort(items, end, order, key);
  items.erase(end, items.end());
}

}  // namespace rookery::member
