#include "member/inspect/inspector.hpp"

#include <functional>
#include <optional>
#include <set>

#include "base/proto.hpp"
#include "member/inspect/inquiry.hpp"
#include "wire/body.hpp"

namespace rookery::member {
namespace {

using wire::OpCode;

/// Returns null if the body is malformed.
std::unique_ptr<Inquiry> make_inquiry(const InquiryContext& context, OpCode op, std::string_view body) {
  wire::Reader reader(body);
  switch (op) {
#define ROOKERY_INQUIRY(name, opcode, privilege, Body, handler, ...) \
  case OpCode::name: {                                               \
    const auto request = wire::read_body<Body>(reader);              \
    return reader.ok() ? (handler)(context, request) : nullptr;      \
  }
#include "wire/operations.def"
    default:
      wire::wrong_kind(op);
  }
}

/// A member drops the questions of other members while it owes this many answers. Its silence is then reported.
constexpr std::size_t most_owed_answers = 8 * limits::inquiries;

class AnsweringInOneStep final : public Answering {
 public:
  explicit AnsweringInOneStep(std::function<pb::Answer()> find) : find_(std::move(find)) {}
  std::optional<pb::Answer> run(watch::WorkMeter& /*work*/) override { return find_(); }

 private:
  std::function<pb::Answer()> find_;
};

std::unique_ptr<Answering> start_answer(const pb::Question& question, const Service& service,
                                        const ClientSessions& clients) {
  switch (question.about_case()) {
    case pb::Question::kConnections:
      return std::make_unique<AnsweringInOneStep>(
          [asked = question.connections(), &service, &clients] { return find_connections(asked, service, clients); });
    case pb::Question::kWatches:
      return find_watches(question.watches(), service);
    case pb::Question::kBusiest:
      return find_busiest(service);
    case pb::Question::kFigures:
      return std::make_unique<AnsweringInOneStep>(
          [asked = question.figures(), &service] { return find_figures(asked, service); });
    default:  // A member of a newer release has asked.
      return nullptr;
  }
}

/// How long to wait for the other members. The asker's pings are queued behind its request, so a wait that is long
/// compared with its session timeout would make it give up the connection.
Millis answer_timeout_for(const ClientSession& asker) {
  return asker.timeout() > Millis(0) ? std::min(limits::answer_time, asker.timeout() / 4) : limits::answer_time;
}

}  // namespace

struct Inspector::Running {
  std::uint64_t asker = 0;  ///< The serial of the asker's connection, which may close at any time.
  wire::RequestHeader header;
  std::unique_ptr<Inquiry> inquiry;
  Answers answers;

  // The next step waits for the answers of `awaited` and for `command` to be applied, but not beyond `deadline`.
  std::uint64_t number = 0;  ///< The random number of the last question, which its answers repeat.
  std::set<MemberId> awaited;
  replica::Ticket command;
  Instant deadline;
  bool awaits_own_answer = false;  ///< This wait has no deadline.
};

struct Inspector::OwedAnswer {
  MemberId asker = 0;
  std::uint64_t number = 0;  ///< The number of the question.
  std::unique_ptr<Answering> answering;
};

Inspector::Inspector(Service& service, Host& host, replica::Replica& replica, Pipeline& pipeline, Proposals& proposals,
                     ClientSessions& clients)
    : service_(service), host_(host), replica_(replica), pipeline_(pipeline), proposals_(proposals), clients_(clients) {
  replica.on_inquiry([this](MemberId from, std::string_view bytes) { on_message(from, bytes); });
}

Inspector::~Inspector() = default;

bool Inspector::is_ready(const Running& running) const {
  if (running.awaits_own_answer) return false;
  return (running.awaited.empty() && proposals_.is_applied(running.command)) || service_.now.steady >= running.deadline;
}

bool Inspector::has_ready() const {
  return !owed_.empty() || (pipeline_.has_deferred() && running_.size() < limits::inquiries) ||
         std::ranges::any_of(running_, [this](const Running& running) { return is_ready(running); });
}

/// Tells the other members which bounds this one has reached. They keep the report, so that `rookery status` can show
/// it without waiting for any member.
void Inspector::report_bounds() {
  const Instant now = service_.now.steady;
  pb::Exchange exchange;
  exchange.set_reached_bounds(service_.bounds.take_due_report(now));
  for (const auto& [id, peer] : replica_.peers().all()) {
    if (replica_.peers().reachable(id, now) != nullptr) replica_.send_inquiry(id, exchange.SerializeAsString());
  }
}

void Inspector::step() {
  if (pipeline_.has_deferred() && running_.size() < limits::inquiries) start(pipeline_.take_deferred());
  const auto next = std::ranges::find_if(running_, [this](const Running& running) { return is_ready(running); });
  if (next == running_.end()) return;
  const auto asker = clients_.all().find(next->asker);
  const bool has_asker = asker != clients_.all().end() && !asker->second->is_closed();
  const bool has_ended = has_asker ? advance(*next, *asker->second) : true;
  if (has_ended) {
    running_.erase(next);
  } else {
    running_.splice(running_.end(), running_, next);
  }
}

void Inspector::start(const Pipeline::Deferred& request) {
  running_.push_back(
      {request.client_serial, request.header, make_inquiry({service_, replica_}, request.header.op, request.body)});
}

bool Inspector::advance(Running& running, ClientSession& asker) {
  const Instant now = service_.now.steady;
  Answers& answers = running.answers;
  answers.silent.insert(answers.silent.end(), running.awaited.begin(), running.awaited.end());
  running.awaited.clear();
  std::ranges::sort(answers.silent);
  Inquiry::Step step = Inquiry::Reply{running.inquiry ? Error::request_timeout : Error::marshalling_error};
  if (running.inquiry && proposals_.is_applied(running.command)) step = running.inquiry->advance(asker, answers);

  if (const auto* reply = std::get_if<Inquiry::Reply>(&step)) {
    pipeline_.answer_deferred(asker, running.header, reply->error, reply->body);
    return true;
  }
  if (const auto* expiry = std::get_if<Inquiry::Expiry>(&step)) {
    running.command = proposals_.propose(state::command::expire_session, expiry->body);
    running.deadline = now + limits::expiry_time;
  } else if (auto* question = std::get_if<pb::Question>(&step)) {
    const MemberId self = service_.settings.member;
    answers.given.clear();
    running.number = host_.random_id();
    running.awaits_own_answer = true;
    owed_.push_back({self, running.number, start_answer(*question, service_, clients_)});
    running.deadline = now + answer_timeout_for(asker);
    pb::Exchange exchange;
    exchange.set_number(running.number);
    *exchange.mutable_question() = std::move(*question);
    for (const ServerLine& server : service_.machine.roster()) {
      if (server.id == self || std::ranges::count(answers.silent, server.id) > 0) continue;
      if (replica_.peers().reachable(server.id, now) == nullptr) {
        answers.silent.push_back(server.id);
      } else {
        running.awaited.insert(server.id);
        replica_.send_inquiry(server.id, exchange.SerializeAsString());
      }
    }
  }
  return false;
}

/// The answers take turns, so that a short one does not wait for a long one.
void Inspector::answer_slice() {
  watch::WorkMeter work;
  work.begin_slice();
  OwedAnswer& owed = owed_.front();
  std::optional<pb::Answer> answer = owed.answering->run(work);
  if (!answer) return owed_.splice(owed_.end(), owed_, owed_.begin());

  if (owed.asker == service_.settings.member) {
    const auto running = std::ranges::find(running_, owed.number, &Running::number);
    ROOKERY_CHECK(running != running_.end());
    running->answers.given[owed.asker] = std::move(*answer);
    running->awaits_own_answer = false;
  } else {
    pb::Exchange exchange;
    exchange.set_number(owed.number);
    *exchange.mutable_answer() = std::move(*answer);
    replica_.send_inquiry(owed.asker, exchange.SerializeAsString());
  }
  owed_.pop_front();
}

void Inspector::on_message(MemberId from, std::string_view bytes) {
  pb::Exchange exchange;
  if (!parse(exchange, bytes)) return;
  if (exchange.body_case() == pb::Exchange::kReachedBounds) {
    service_.bounds.on_report(from, exchange.reached_bounds(), service_.now.steady);
  } else if (exchange.has_answer()) {
    const auto running = std::ranges::find(running_, exchange.number(), &Running::number);
    if (running == running_.end() || !running->awaited.contains(from)) return;
    running->awaited.erase(from);
    running->answers.given[from] = std::move(*exchange.mutable_answer());
  } else if (from != service_.settings.member && owed_.size() < most_owed_answers) {
    if (auto answering = start_answer(exchange.question(), service_, clients_))
      owed_.push_back({from, exchange.number(), std::move(answering)});
  }
}

}  // namespace rookery::member
