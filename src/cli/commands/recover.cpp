#include <fmt/core.h>

#include <cstdio>
#include <iostream>
#include <memory>

#include "base/check.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/commands/local_store.hpp"
#include "offline/recovery.hpp"
#include "server/store/store.hpp"

namespace rookery::cli {
namespace {

constexpr std::string_view recovery_warning =
    R"(Of the members that are left, recover only the one whose log ends last: by term, then by entry.

Recovery makes this member the only voter of a new ensemble, with this data. It cannot be undone.
  - Writes that had not reached this member are lost, even acknowledged ones. Some that were never
    acknowledged may take effect.
  - All sessions end, with their ephemeral nodes and locks. Streams cannot be resumed.
  - The zxid leaps ahead, so that no fencing token comes twice.
  - The other members in zoo.cfg join on empty folders. Stop them all first: a majority that came back
    with its old data would serve beside the new ensemble.
)";

constexpr std::string_view founding_warning =
    R"(This founds a new, empty ensemble with this member as its only voter. The others in zoo.cfg join when
they start. Do it on one member only, and never while the others have data that you want.
)";

struct Arguments {
  std::optional<std::string> file;
  std::optional<std::string> data_dir;
  bool is_confirmed = false;
};

bool ask_to_confirm() {
  fmt::print("Type \"recover\" to go on: ");
  std::fflush(stdout);
  std::string answer;
  std::getline(std::cin, answer);
  return config::trim(answer) == "recover";
}

/// Prints what the member has and what recovery would do. This changes no file, because the operator may still decline.
void describe(const config::Config& config) {
  const store::Location location = location_of(config);
  check_location(location, store::Purpose::open);
  state::Machine machine;
  const offline::LogEnd end =
      has_store(location) ? offline::replay(*store::Store::open_to_read(location), machine) : offline::LogEnd();
  const MemberId self = config.settings.member;
  const std::string folder = printable(config.data_dir.string());
  if (end.index == 0) {
    fmt::print("Member {} has no data in {}.\n\n{}\n", self, folder, founding_warning);
  } else {
    fmt::print("Member {} has {} nodes in {}, up to zxid {:#x}. Its log ends in term {}, at entry {}.\n{}\n", self,
               machine.tree().node_count(), folder, to_int(machine.last_zxid()), end.term, end.index, recovery_warning);
  }
}

int recover(const Arguments& arguments) {
  const config::Config config = LocalStore{arguments.file, arguments.data_dir}.load();
  if (!is_directory(config.data_dir))
    throw Failure(fmt::format("{}: there is no such folder", config.data_dir.string()));
  describe(config);
  if (!arguments.is_confirmed && !ask_to_confirm())
    throw Failure("not confirmed, so nothing has changed; --yes confirms");

  store::Store store(location_of(config));
  state::Machine machine;
  const offline::LogEnd end = offline::replay(store, machine);
  offline::start_new_ensemble(store, machine, end, config.settings.member);
  fmt::print("Done. Start this member, and then the others with nothing but myid in their folders.\n");
  return 0;
}

}  // namespace

Command recover_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "recover",
      "Start a new ensemble from a stopped member's data, when a majority is lost for good",
      {
          {"ZOO_CFG", "", &arguments->file, "The member's zoo.cfg. Without one, the data is in ./data"},
          {"-d,--data-dir", "DIR", &arguments->data_dir, "dataDir"},
          {"--yes", "", &arguments->is_confirmed, "Do not ask"},
      },
      [arguments] { return recover(*arguments); },
      {{"rookery recover zoo.cfg", "On the stopped survivor with the newest data"}},
  };
}

}  // namespace rookery::cli
