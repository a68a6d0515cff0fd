// Listing the sessions, and ending one.

#include "base/log.hpp"
#include "base/proto.hpp"
#include "member/inspect/inquiry.hpp"
#include "member/requests/audit.hpp"
#include "member/requests/login.hpp"

namespace rookery::member {
namespace {

using wire::pb::SessionList;

void add_details(const ClientSession& connection, const Service& service, SessionList::Session& out) {
  out.set_connected_at(connection.opened.unix_ms);
  out.set_watches(service.watches.count_of(connection));
  out.set_streams(service.streams.count_of(connection));
  for (const auto& [scheme, id] : connection.caller.identities) {
    if (scheme == "ip") continue;
    SessionList::Identity& shown = *out.add_identities();
    shown.set_scheme(scheme);
    shown.mutable_id()->assign(scheme == "digest" ? digest_user_safe_to_log(id) : id);
  }
}

/// The sessions themselves are replicated state. So each other member is asked only about its connections for those
/// sessions.
class SessionsInquiry final : public Inquiry {
 public:
  SessionsInquiry(wire::pb::ListSessions asked, const Service& service) : asked_(std::move(asked)), service_(service) {}

  Step advance(const ClientSession& /*asker*/, const Answers& answers) override {
    if (question_.has_connections()) return Reply{.body = merge(answers).SerializeAsString()};
    const auto& ids = service_.machine.session_ids();
    pb::Question::Connections& wanted = *question_.mutable_connections();
    wanted.set_in_detail(true);
    auto next = asked_.after() == 0 ? ids.begin() : ids.upper_bound(SessionId{asked_.after()});
    for (std::uint32_t left = page_size(asked_.limit()); left > 0 && next != ids.end(); --left, ++next) {
      SessionList::Session& session = *list_.add_sessions();
      session.set_id(to_int(*next));
      session.set_timeout_ms(static_cast<std::uint32_t>(service_.machine.find_session(*next)->timeout.count()));
      session.set_ephemerals(service_.machine.tree().ephemerals_of(*next).size());
      wanted.add_sessions(to_int(*next));
    }
    list_.set_more(next != ids.end());
    list_.set_total(ids.size());
    return question_;
  }

 private:
  const SessionList& merge(const Answers& answers) {
    const auto connected = merge_connections(question_.connections(), answers, service_);
    for (int index = 0; index < list_.sessions_size(); ++index) {
      if (connected[index] != nullptr) list_.mutable_sessions(index)->MergeFrom(*connected[index]);
    }
    // The page must end where the shortest answer ran out of room. Otherwise the sessions after that point would seem
    // to have no connection.
    for (const auto& [member, answer] : answers.given) {
      const std::size_t covered = connected.size() - std::min<std::size_t>(answer.sessions_left(), connected.size());
      while (list_.sessions().size() > std::max(static_cast<int>(covered), 1)) {
        list_.mutable_sessions()->RemoveLast();
        list_.set_more(true);
      }
    }
    answers.name_silent(list_);
    return list_;
  }

  wire::pb::ListSessions asked_;
  const Service& service_;
  pb::Question question_;
  SessionList list_;
};

/// Proposes the same command with which a leader expires a session, because every release can apply that one. The
/// command has no effect if an election or a resumption of the session comes first, so it is proposed again until the
/// session is gone.
class ExpiryInquiry final : public Inquiry {
 public:
  ExpiryInquiry(SessionId id, const Service& service, const replica::Replica& replica)
      : id_(id), service_(service), replica_(replica) {}

  Step advance(const ClientSession& asker, const Answers& /*answers*/) override {
    const state::Session* session = service_.machine.find_session(id_);
    if (session == nullptr && is_ordered_) return Reply{};
    if (id_ == SessionId{} || id_ == asker.caller.session) return refuse(asker, Error::bad_arguments);
    if (!replica_.is_serving())
      return is_ordered_ ? Reply{Error::request_timeout} : refuse(asker, Error::not_read_only);
    if (session == nullptr) {
      if (has_synced_) return refuse(asker, Error::unknown_session);
      has_synced_ = true;
      // This member may be too far behind to know the session, so it syncs and then looks again. The command below acts
      // as that sync: it goes through the log but expires nothing, because no session has the attach number 0.
      return Expiry{state::command::expire_session_body(id_, 0, 0)};
    }
    if (!is_ordered_) {
      is_ordered_ = true;
      // This is logged before the command is applied, because the command stands even if the asker disconnects.
      log::info("session {:#x} expires on the order of the super user at {}", static_cast<std::uint64_t>(id_),
                asker.peer.address);
      if (service_.settings.audit) audit_expiry(asker, id_, Error::ok);
    }
    return Expiry{state::command::expire_session_body(id_, session->attach, replica_.driver().term())};
  }

 private:
  Reply refuse(const ClientSession& asker, Error error) const {
    if (service_.settings.audit) audit_expiry(asker, id_, error);
    return {error};
  }

  SessionId id_;
  const Service& service_;
  const replica::Replica& replica_;
  bool has_synced_ = false;
  bool is_ordered_ = false;
};

}  // namespace

std::unique_ptr<Inquiry> list_sessions(const InquiryContext& context, const wire::pb::ListSessions& request) {
  return std::make_unique<SessionsInquiry>(request, context.service);
}

std::unique_ptr<Inquiry> expire_session(const InquiryContext& context, const wire::pb::ExpireSession& request) {
  return std::make_unique<ExpiryInquiry>(SessionId{request.session()}, context.service, context.replica);
}

void describe(const Endpoint& peer, MemberId member, wire::pb::Attachment& out) {
  out.set_member(member);
  out.set_address(peer.address);
  out.set_port(peer.port);
}

pb::Answer find_connections(const pb::Question::Connections& asked, const Service& service,
                            const ClientSessions& clients) {
  pb::Answer answer;
  int index = 0;
  // The answer is cut short at the size of a page. Only clients' identities can make it that large.
  for (std::size_t bytes = 0; index < asked.sessions_size() && bytes < limits::page_bytes; ++index) {
    const ClientSession* connection = clients.find(SessionId{asked.sessions(index)});
    if (connection == nullptr) continue;
    pb::Answer::Connection& found = *answer.add_connections();
    found.set_index(index);
    found.set_attach(connection->caller.attach);
    describe(connection->peer, service.settings.member, *found.mutable_session()->mutable_connection());
    if (!asked.in_detail()) continue;
    add_details(*connection, service, *found.mutable_session());
    bytes += found.ByteSizeLong();
  }
  answer.set_sessions_left(asked.sessions_size() - index);
  return answer;
}

std::vector<const SessionList::Session*> merge_connections(const pb::Question::Connections& asked,
                                                           const Answers& answers, const Service& service) {
  // A member that is behind may still hold a connection that a later one has replaced.
  std::vector<std::uint64_t> latest;
  for (const std::int64_t id : asked.sessions()) {
    const state::Session* session = service.machine.find_session(SessionId{id});
    latest.push_back(session != nullptr ? session->attach : 0);
  }
  std::vector<const SessionList::Session*> connected(latest.size());
  for (const auto& [member, answer] : answers.given) {
    for (const pb::Answer::Connection& found : answer.connections()) {
      if (found.index() >= latest.size() || found.attach() < latest[found.index()]) continue;
      latest[found.index()] = found.attach();
      connected[found.index()] = &found.session();
    }
  }
  return connected;
}

}  // namespace rookery::member
