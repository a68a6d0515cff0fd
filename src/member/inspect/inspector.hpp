#pragma once

#include <list>
#include <string_view>

#include "member/requests/client_sessions.hpp"

namespace rookery::member {

/// Runs operators' inquiries, one step in each turn. It sends their questions to the other members, and answers the
/// questions that other members send.
class Inspector {
 public:
  Inspector(Service& service, Host& host, replica::Replica& replica, Pipeline& pipeline, Proposals& proposals,
            ClientSessions& clients);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector();

  /// Takes at most one step of an inquiry, and does at most one slice of an answer. Must be called in every turn.
  void run() {
    if (service_.bounds.is_report_due(service_.now.steady)) report_bounds();
    if (!owed_.empty()) answer_slice();
    if (!running_.empty() || pipeline_.has_deferred()) step();
  }
  bool has_ready() const;

 private:
  struct Running;
  struct OwedAnswer;

  void report_bounds();
  void step();
  void start(const Pipeline::Deferred& request);
  bool is_ready(const Running& running) const;
  /// Takes one step of the inquiry, and returns whether the inquiry has ended.
  bool advance(Running& running, ClientSession& asker);
  void answer_slice();
  void on_message(MemberId from, std::string_view bytes);

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  Pipeline& pipeline_;
  Proposals& proposals_;
  ClientSessions& clients_;
  std::list<Running> running_;
  std::list<OwedAnswer> owed_;  ///< The questions that this member has yet to answer, its own included.
};

}  // namespace rookery::member
