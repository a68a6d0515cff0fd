#include "cli/drills/drills.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/check.hpp"
#include "cli/drills/catalogue.hpp"
#include "rookery/testing.hpp"

namespace rookery::drills {
namespace {

struct Drill {
  std::string_view name;
  std::string_view claim;
  void (*run)(const Settings&, Report&);
};

template <std::string (*body)(Context&)>
void on_one_server(const Settings& settings, Report& report) {
  std::optional<testing::Server> scratch;
  Context context(settings.server ? *settings.server : scratch.emplace().address(), settings, report);
  context.perform([&] { return body(context); });
}

constexpr std::array drills = std::to_array<Drill>({
    {"blip", "a cut shorter than the timeout keeps the session, its nodes and its lock", on_one_server<blip>},
    {"expiry", "a long cut ends the session on time, watchers hear, and the client recovers", on_one_server<expiry>},
    {"one-way", "a holder that hears events but is not heard stops before its lock passes on", on_one_server<one_way>},
    {"fencing", "a frozen holder's late write is refused by its token", on_one_server<fencing>},
    {"lost-wakeup", "no waiter sleeps on, whenever its predecessor goes", on_one_server<lost_wakeup>},
    {"herd", "a release wakes one waiter, however many there are", on_one_server<herd>},
    {"slow-listener", "three versions under a blocked listener end at the newest", on_one_server<slow_listener>},
    {"gap", "what each kind of watch hears of a node that came and went during a cut", on_one_server<gap>},
    {"resume", "the writes made during a cut all arrive, in order, once", on_one_server<resume>},
    {"stale-reply", "a reply from before an expiry never replaces a newer one", on_one_server<stale_reply>},
    {"bad-config", "an invalid version leaves the last good one in use", on_one_server<bad_config>},
    {"storm", "clients that reconnect all at once keep their sessions and watches", on_one_server<storm>},
    {"failover", "the death of the leader costs the survivors' clients only a pause", failover},
});

const Drill& find(std::string_view name) {
  const auto* const found = std::ranges::find(drills, name, &Drill::name);
  if (found != drills.end()) return *found;
  throw Failure(fmt::format("there is no drill \"{}\"; there are {}", name, fmt::join(names(), ", ")));
}

}  // namespace

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(drills.size());
  for (const Drill& drill : drills) all.emplace_back(drill.name);
  return all;
}

void check_name(std::string_view name) { find(name); }

Report run(std::string_view name, const Settings& settings) {
  const Drill& drill = find(name);
  Report report{std::string(drill.name), std::string(drill.claim)};
  drill.run(settings, report);
  return report;
}

}  // namespace rookery::drills
