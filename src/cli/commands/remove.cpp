#include <fmt/core.h>

#include <deque>

#include "cli/json_line.hpp"
#include "cli/listing.hpp"
#include "cli/nodes.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

/// The size of one multi. It is well below the usual jute.maxbuffer, and small enough not to hold up other clients.
constexpr std::size_t batch_bytes = 64 << 10;
constexpr std::size_t part_overhead_bytes = 17;
constexpr std::size_t batches_in_flight = 4;
/// The removal gives up after this many walks, because other clients may add nodes as fast as we remove them.
constexpr int max_passes = 3;

struct Arguments : NodeArguments {
  std::vector<std::string> paths;
  bool is_recursive = false;
  bool allows_missing = false;
  std::optional<int> version;
  int batch_nodes = 1'000;
};

/// Removes nodes in the order given, in pipelined multis.
class Remover {
 public:
  Remover(Client client, std::size_t batch_nodes, ErrorTally& errors)
      : client_(std::move(client)), batch_nodes_(batch_nodes), errors_(errors) {}

  void add(const std::string& path) {
    if (bytes_ + path.size() > batch_bytes || batch_.parts.size() == batch_nodes_) send_batch();
    batch_.parts.emplace_back(op::Remove(path));
    bytes_ += path.size() + part_overhead_bytes;
  }

  void finish() {
    send_batch();
    while (!sent_.empty()) finish_oldest();
  }

  std::int64_t removed() const { return removed_; }
  /// Returns whether any removal has failed with NotEmpty since the last call.
  bool take_leftovers() { return std::exchange(has_leftovers_, false); }

 private:
  void send_batch() {
    if (batch_.parts.empty()) return;
    Pending<op::Multi> reply = send(client_, batch_);
    sent_.emplace_back(std::exchange(batch_.parts, {}), std::move(reply));
    bytes_ = 0;
    if (sent_.size() > batches_in_flight) finish_oldest();
  }

  void finish_oldest() {
    auto [parts, reply] = std::move(sent_.front());
    sent_.pop_front();
    const Error error = reply.get().error;
    if (error == Error::ok) {
      removed_ += std::ssize(parts);
      return;
    }
    check(error, std::get<op::Remove>(parts.front()).path);
    // One node that is already gone or cannot be removed fails the whole multi. So retry each node on its own.
    std::vector<Pending<op::Remove>> replies;
    replies.reserve(parts.size());
    for (const op::Multi::Part& part : parts) replies.push_back(send(client_, std::get<op::Remove>(part)));
    for (std::size_t index = 0; index < parts.size(); ++index)
      record_result(replies[index].get().error, std::get<op::Remove>(parts[index]).path);
  }

  void record_result(Error error, const std::string& path) {
    if (error == Error::ok) {
      ++removed_;
      return;
    }
    check(error, path);
    if (error == Error::no_auth) errors_.note(error, path);
    if (error == Error::not_empty) has_leftovers_ = true;
  }

  /// Throws unless the error concerns only this node, in which case the command can continue with the others.
  static void check(Error error, const std::string& path) {
    if (error != Error::no_node && error != Error::not_empty && error != Error::no_auth)
      throw CommandError(error, path);
  }

  Client client_;
  std::size_t batch_nodes_;
  ErrorTally& errors_;
  op::Multi batch_{{}};
  std::size_t bytes_ = 0;
  std::deque<std::pair<std::vector<op::Multi::Part>, Pending<op::Multi>>> sent_;
  std::int64_t removed_ = 0;
  bool has_leftovers_ = false;
};

/// Removes `root` and everything below it. Returns the number of nodes removed.
std::int64_t remove_tree(const Client& client, const std::string& root, int batch_nodes, ErrorTally& errors) {
  Remover remover(client, batch_nodes, errors);
  for (int pass = 1;; ++pass) {
    const std::size_t earlier_errors = errors.count();
    // The first node that this login may not list. Such a node can still be removed if it has no children.
    std::optional<std::string> first_denied;
    walk(client, root,
         {.after_children = [&](const std::string& path) { remover.add(path); },
          .on_denied = [&](const std::string& path) { first_denied = first_denied.value_or(path); }});
    remover.finish();
    const bool has_leftovers = remover.take_leftovers();
    if (!has_leftovers || errors.count() > earlier_errors) break;
    if (pass == max_passes) {
      errors.note(first_denied ? Error::no_auth : Error::not_empty, first_denied.value_or(root));
      break;
    }
  }
  return remover.removed();
}

void check_removable(const std::string& path) {
  check_exact_path(path);
  if (path == "/" || path == "/zookeeper") fail_usage(fmt::format("{} cannot be removed", path));
}

int remove(const Arguments& arguments) {
  if (arguments.version && (arguments.is_recursive || arguments.paths.size() > 1))
    fail_usage("--if-version is for one node");
  for (const std::string& path : arguments.paths) check_removable(path);
  const Client client = connect(arguments.access, Login::if_given);
  ErrorTally errors;
  for (const std::string& path : arguments.paths) {
    // Try a plain delete first, even with -r. It is enough for a leaf, and it shows whether this login may remove the
    // node before any descendant is removed.
    const Error error = client.remove(path, arguments.version.value_or(any_version)).error;
    std::int64_t removed = error == Error::ok ? 1 : 0;
    if (error == Error::not_empty && arguments.is_recursive) {
      removed = remove_tree(client, path, arguments.batch_nodes, errors);
    } else if (error != Error::ok && !(error == Error::no_node && arguments.allows_missing)) {
      errors.note(error, path);
    }
    if (arguments.json) JsonLine().add("path", path).add("removed", removed).print();
  }
  return errors.status();
}

}  // namespace

Command rm_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      .name = "rm",
      .summary = "Delete nodes",
      .options = arguments->options({
          required(node({"PATH", "", &arguments->paths, "The nodes"})),
          {"-r,--recursive", "", &arguments->is_recursive, "With all below them"},
          {"-f,--force", "", &arguments->allows_missing, "A missing node is no error"},
          {"-v,--if-version", "N", &arguments->version, "Only if the node is at this version", any_version},
          {"-b,--batch", "N", &arguments->batch_nodes, "With -r, the most nodes in one transaction", 1, 10'000},
      }),
      .run = [arguments] { return remove(*arguments); },
      .examples = {{"rookery rm /app/old", "A node without children"},
                   {"rookery rm -rf /app/cache", "A tree, if it is there"}},
      .details = "A tree goes from its leaves up, in many transactions. What this login may not delete stays.",
  };
}

}  // namespace rookery::cli
