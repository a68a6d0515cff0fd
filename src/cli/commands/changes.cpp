// The commands `watch` and `history`.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/interrupt.hpp"
#include "cli/json_line.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

/// Waits for events are this short so that Ctrl-C is noticed promptly.
constexpr Millis poll_interval{100};

// Each list of names is indexed by the value of the matching enum.
const std::vector<std::string> scope_names{"node", "children", "subtree"};
const std::vector<std::string> delivery_names{"every", "latest", "signal"};
constexpr std::array<std::string_view, 5> change_names{"", "added", "removed", "data_changed", "acl_changed"};

struct Arguments : NodeArguments {
  std::string scope_name;
  std::string delivery_name = "every";
  std::optional<std::string> after;
  bool contents = false;
  bool with_data = false;
  int window_ms = 100;
  std::optional<int> count;

  Scope scope() const { return static_cast<Scope>(std::ranges::find(scope_names, scope_name) - scope_names.begin()); }

  StreamOptions stream_options() const {
    return {
        .scope = scope(),
        .delivery = static_cast<Delivery>(std::ranges::find(delivery_names, delivery_name) - delivery_names.begin()),
        .contents = contents,
        .after = after ? std::optional(Zxid{parse_integer("--after", *after, 0)}) : std::nullopt,
        .with_data = with_data,
        .window = Millis(window_ms)};
  }

  std::vector<Option> with_stream_options(std::vector<Option> own) {
    own.insert(own.begin(),
               {
                   required(path_option("It need not exist")),
                   one_of(scope_names, {"--scope", "SCOPE", &scope_name, "node, children or subtree"}),
                   {"--after", "ZXID", &after, "Start with the first change after this one; decimal, or hex after 0x"},
                   {"--data", "", &with_data, "Print the data too"},
               });
    return options(std::move(own));
  }
};

std::string_view name_of(ChangeType type) { return change_names.at(static_cast<std::size_t>(type)); }

void print_change(const Arguments& arguments, const Change& change) {
  if (arguments.json) return JsonLine(change, arguments.with_data).print();
  // A Stat records the time of the last data change only. Removals and ACL changes have no time.
  const bool has_time = change.type != ChangeType::removed && change.zxid == change.stat.mzxid;
  const bool has_data = arguments.with_data && change.type != ChangeType::removed;
  fmt::print("{:#x} {:<24} {:<12} {}{}{}\n", to_int(change.zxid), has_time ? time_text(change.stat.mtime) : "-",
             name_of(change.type), for_terminal(change.path), has_data ? "\t" : "",
             has_data ? for_terminal(change.data) : "");
}

void print_position(const Arguments& arguments, std::string_view type, Zxid position) {
  arguments.json ? JsonLine().add("zxid", position).add("type", type).print()
                 : fmt::print("{:#x} {:<24} {}\n", to_int(position), "-", type);
}

/// Counts down the changes that --count still allows.
class Budget {
 public:
  explicit Budget(std::optional<int> count) : left_(count) {}

  void spend() {
    if (left_ > 0) --*left_;
  }
  bool is_spent() const { return left_ == 0; }

 private:
  std::optional<int> left_;
};

/// Prints a batch. Returns the zxid up to which every change has been printed, or nullopt while the initial contents
/// are still arriving.
std::optional<Zxid> print_batch(const Arguments& arguments, const Batch& batch, Budget& budget) {
  const bool is_contents = batch.type != BatchType::changes && batch.type != BatchType::signal;
  const bool can_stop_within = !is_contents && arguments.delivery_name == "every";
  for (auto change = batch.changes.begin(); change != batch.changes.end(); ++change) {
    if (can_stop_within && budget.is_spent() && change->zxid != change[-1].zxid) return change[-1].zxid;
    print_change(arguments, *change);
    if (!is_contents) budget.spend();
  }
  if (batch.type == BatchType::restart) print_position(arguments, "restart", batch.position);
  if (batch.type == BatchType::loaded) print_position(arguments, "loaded", batch.position);
  if (batch.type == BatchType::signal) {
    print_position(arguments, "signal", batch.position);
    budget.spend();
  }
  return !is_contents || batch.type == BatchType::loaded ? std::optional(batch.position) : std::nullopt;
}

int follow_stream(const Arguments& arguments, const Stream& stream) {
  std::optional<Zxid> printed = stream.position();
  if (printed) print_note(fmt::format("Watching {} after {:#x}.", for_terminal(arguments.path), to_int(*printed)));
  Budget budget(arguments.count);
  while (!was_interrupted && !(budget.is_spent() && printed)) {
    Outcome<Batch> batch = stream.next(poll_interval);
    if (batch.error == Error::operation_timeout) continue;
    printed = print_batch(arguments, reply_of(std::move(batch), arguments.path), budget);
    flush_output();
  }
  if (printed) print_note(fmt::format("To go on from here: --after {:#x}", to_int(*printed)));
  return was_interrupted ? interrupted_status : exit_status::ok;
}

/// Follows changes with a persistent watch, for a server without streams. ZooKeeper's events carry no zxid or data, and
/// the events during a disconnect are lost.
int follow_watch(const Arguments& arguments, const Client& client) {
  const Watch watch = client.make_watch();
  const WatchMode mode = arguments.scope() == Scope::node ? WatchMode::persistent : WatchMode::recursive;
  const std::uint64_t connection = client.status().changes;
  reply_of(client.add_watch(arguments.path, mode, watch), arguments.path);
  print_note(
      fmt::format("Watching {} with a persistent watch, as this server has no streams.", for_terminal(arguments.path)));
  for (Budget budget(arguments.count); !budget.is_spent();) {
    if (was_interrupted) return interrupted_status;
    const Outcome<Event> event = watch.next(poll_interval);
    if (client.status().changes != connection || (!event && event.error != Error::operation_timeout)) {
      throw CommandError(
          exit_status::compacted,
          fmt::format("{}: changes may be missing from here on, as {}", arguments.path,
                      event.error == Error::events_dropped ? "they came too fast" : "the connection broke"));
    }
    const auto& [type, path] = event.payload;
    if (!event || type == EventType::children_changed || !is_in_scope(path, arguments.path, arguments.scope()))
      continue;
    const std::string_view name = name_of(type == EventType::created   ? ChangeType::added
                                          : type == EventType::deleted ? ChangeType::removed
                                                                       : ChangeType::data_changed);
    arguments.json ? JsonLine().add("type", name).add("path", path).print()
                   : fmt::print("- - {:<12} {}\n", name, for_terminal(path));
    flush_output();
    budget.spend();
  }
  return exit_status::ok;
}

int watch(const Arguments& arguments) {
  if (arguments.after && arguments.contents) fail_usage("give --after or --contents, not both");
  if (arguments.count == 0 && !arguments.contents) fail_usage("--count 0 is for --contents");
  const StreamOptions options = arguments.stream_options();
  const Client client = connect_in_sync(arguments.access);
  catch_interrupts();
  if (client.status().features.streams)
    return follow_stream(arguments, reply_of(client.open_stream(arguments.path, options), arguments.path));
  if (options.after || options.contents || options.with_data || options.delivery != Delivery::every)
    throw CommandError(Error::unsupported, "--after, --contents, --data and --delivery need streams");
  return follow_watch(arguments, client);
}

int history(const Arguments& arguments) {
  StreamOptions options = arguments.stream_options();
  options.or_oldest = !options.after;
  options.after = options.after.value_or(Zxid{});
  const Client client = connect(arguments.access, Login::if_given);
  // The sync gives the zxid at which to stop. Without a fixed end, the history of a busy node would never finish.
  const Outcome<Done> synced = client.sync();
  reply_of(synced, "sync");
  const Stream stream = reply_of(client.open_stream(arguments.path, options), arguments.path);
  if (const Zxid start = *stream.position(); start > options.after)
    print_note(fmt::format("The history begins after {:#x}.", to_int(start)));
  while (stream.position() < synced.zxid) {
    stop_if_interrupted();
    for (const Change& change : reply_of(stream.next(arguments.access.timeout()), arguments.path).changes)
      print_change(arguments, change);
  }
  return exit_status::ok;
}

}  // namespace

Command watch_command() {
  const auto arguments = std::make_shared<Arguments>();
  arguments->scope_name = "subtree";
  return {
      .name = "watch",
      .summary = "Print changes as they happen, with no gap",
      .options = arguments->with_stream_options({
          {"--contents", "", &arguments->contents, "Start with the nodes that there are, up to a line 'loaded'"},
          one_of(delivery_names, {"--delivery", "KIND", &arguments->delivery_name,
                                  "every change, the latest of each node in a window, or only a signal"}),
          {"--window", "MS", &arguments->window_ms, "For latest and signal"},
          {"-n,--count", "N", &arguments->count,
           "Stop after the transaction or window with the Nth change; 0 stops after the contents"},
      }),
      .run = on_node(arguments, watch),
      .examples = {{"rookery watch /app --data", "Each change below /app, with the new data"},
                   {"rookery watch /app --after 0x1a2 --json", "Go on where an earlier run stopped"},
                   {"rookery watch /app/config --delivery signal --count 1 && reload", "Wait for one change"}},
      .details =
          "A line has the zxid, the time, the kind of change and the path. On ZooKeeper it uses a persistent watch, "
          "which gives only the last two, and ends with status 9 if the connection breaks.",
  };
}

Command history_command() {
  const auto arguments = std::make_shared<Arguments>();
  arguments->scope_name = "node";
  return {
      "history",
      "Print the changes of a node that the server still keeps, oldest first",
      arguments->with_stream_options({}),
      on_node(arguments, history),
      {{"rookery history /app/config --data", "What it held, and when"},
       {"rookery history /app/locks --scope children", "The nodes that came and went there"}},
  };
}

}  // namespace rookery::cli
