#include "rookery/members.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

#include "base/check.hpp"
#include "base/roster.hpp"
#include "cli/commands/inspect.hpp"
#include "cli/connect.hpp"

namespace rookery::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Member = Members::Member;

/// A new member that is running connects to the others within this time.
constexpr Millis time_to_link = 2s;

struct Arguments {
  Access access;
  std::vector<std::string> joining;
  std::vector<std::string> leaving;
  std::optional<int> lead;
  bool json = false;
};

const Member* find(const Members& list, MemberId id) {
  const auto found = std::ranges::find(list.members, id, &Member::id);
  return found == list.members.end() ? nullptr : &*found;
}

bool is_single(const Members& list) { return list.members.size() == 1 && list.members.front().line.empty(); }

template <class Reply>
Reply checked(Outcome<Reply> outcome) {
  switch (outcome.error) {
    case Error::ok:
      return std::move(outcome.payload);
    case Error::no_auth:
      throw Failure("this login is not the super user's (DigestAuthenticationProvider.superDigest)");
    case Error::unsupported:
      throw Failure("that server is not Rookery");
    case Error::outcome_unknown:
      throw Failure("the connection was lost before the answer: list the members to see whether the change was made");
    default:
      throw Failure(fmt::format("the request failed: {}", name_of(outcome.error)));
  }
}

Roster parse_joining(const std::vector<std::string>& lines) {
  Roster joining;
  for (const std::string& text : lines) {
    std::optional<ServerLine> line = ServerLine::parse(text);
    if (!line) {
      throw Failure(
          fmt::format("--add {}: expected server.ID=HOST:PORT:PORT[:observer][;[HOST:]CLIENT_PORT], in quotes", text));
    }
    if (find_line(joining, line->id) != nullptr) throw Failure(fmt::format("--add: the id {} is repeated", line->id));
    joining.push_back(std::move(*line));
  }
  return joining;
}

class Administrator {
 public:
  explicit Administrator(const Access& access)
      : client_(connect(access, Login::super_user)), timeout_(access.timeout()) {}

  Members list() const { return checked(client_.call(op::ListMembers())); }

  /// Adds and removes members. Returns whether the member that we are connected to is still in the ensemble.
  bool change(const Roster& joining, const std::vector<std::string>& leaving) const {
    const Members before = list();
    for (const std::string& id : leaving) {
      if (std::ranges::none_of(before.members, [&](const Member& member) { return std::to_string(member.id) == id; }))
        throw Failure(fmt::format("--remove {}: no member has that id", id));
    }
    if (is_single(before) && joining.size() > 1) {
      // Joining members must connect before they are added, but a single server opens its peer port only once it has a
      // server line. So its own line is added first.
      if (const ServerLine* own = find_line(joining, before.self)) propose({*own}, {});
    }
    propose(joining, leaving);
    const std::string self = std::to_string(before.self);
    if (std::ranges::count(leaving, self) > 0 && find_line(joining, before.self) == nullptr) return false;
    wait_until_settled(joining);
    return true;
  }

  void hand_over(MemberId new_leader) const {
    const Members before = list();
    const Member* member = find(before, new_leader);
    if (member == nullptr) throw Failure(fmt::format("--lead {}: no member has that id", new_leader));
    if (!member->votes || !member->reachable)
      throw Failure(
          fmt::format("member {} cannot lead: it {}", new_leader, member->votes ? "is not reachable" : "has no vote"));
    if (!member->trouble.empty()) throw Failure(fmt::format("member {} cannot lead: {}", new_leader, member->trouble));
    const bool leads = poll([&] {
      if (list().leader == new_leader) return true;
      // A transfer can fail, so ask again each time. Asking during a transfer does no harm.
      checked(client_.call(op::HandOver(new_leader)));
      return false;
    });
    if (!leads) throw Failure(fmt::format("member {} has not taken the lead within --timeout", new_leader));
  }

 private:
  /// Calls `is_done` every 100 ms until it returns true. Returns false if the timeout passes first.
  bool poll(const auto& is_done) const {
    for (const auto deadline = Clock::now() + timeout_; !is_done(); std::this_thread::sleep_for(100ms)) {
      if (Clock::now() >= deadline) return false;
    }
    return true;
  }

  void propose(const Roster& joining, const std::vector<std::string>& leaving) const {
    const op::ChangeMembers change(text_of(joining), fmt::format("{}", fmt::join(leaving, ",")));
    MembersChanged answer;
    bool has_printed = false;
    poll([&] {
      answer = checked(client_.call(change));
      if (answer.refusal != Error::new_config_no_quorum || joining.empty()) return true;
      if (!has_printed) fmt::print(stderr, "Waiting for the members that join to link...\n");
      has_printed = true;
      return false;
    });
    if (answer.refusal != Error::ok) throw Failure(fmt::format("the change is refused: {}", answer.reason));
  }

  /// Waits until Raft's voters match the roster. The roster changes at once, but the leader changes the voters one at a
  /// time.
  void wait_until_settled(const Roster& joining) const {
    const auto linked_by = Clock::now() + time_to_link;
    const auto is_settled = [&](const Member& member) {
      const std::optional<ServerLine> line = ServerLine::parse(member.line);
      if (!line) return false;
      if (!member.reachable) return find_line(joining, member.id) == nullptr || Clock::now() >= linked_by;
      return member.votes != line->is_observer;
    };
    if (!poll([&] { return std::ranges::all_of(list().members, is_settled); }))
      fmt::print(stderr, "The change is made, and the votes follow once the members have caught up.\n");
  }

  Client client_;
  Millis timeout_;
};

int run(const Arguments& arguments) {
  const Roster joining = parse_joining(arguments.joining);
  const Administrator administrator(arguments.access);
  const bool changes = !joining.empty() || !arguments.leaving.empty();
  if (changes && !administrator.change(joining, arguments.leaving)) {
    fmt::print(stderr, "The change is made. The member that was asked is leaving: ask another for the list{}.\n",
               arguments.lead ? ", and for --lead" : "");
    return arguments.lead ? 1 : 0;
  }
  if (arguments.lead) administrator.hand_over(*arguments.lead);
  print_members(administrator.list(), arguments.json);
  return 0;
}

}  // namespace

Command members_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "members",
      "List an ensemble's members, add and remove some, or hand over the lead",
      with_access_options(
          {
              {"--add", "LINE", &arguments->joining,
               "Such as 'server.4=host:2888:3888;2181'; replaces a line with that id; may be repeated"},
              {"--remove", "ID", &arguments->leaving, "May be repeated"},
              {"--lead", "ID", &arguments->lead, "Make this member the leader", 1, 255},
              {"--json", "", &arguments->json, "Print the list as JSON"},
          },
          arguments->access),
      [arguments] { return run(*arguments); },
      {{"rookery members --config zoo.cfg", "List them"},
       {"rookery members --config zoo.cfg --add 'server.4=zk4:2888:3888;2181'", "Add one"},
       {"rookery members --config zoo.cfg --lead 2", "Hand over the lead"}},
  };
}

}  // namespace rookery::cli
