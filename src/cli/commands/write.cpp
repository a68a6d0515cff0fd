// The commands `set` and `create`.

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/json_line.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

struct DataArguments : NodeArguments {
  std::optional<std::string> data;
  std::optional<std::string> file;
  bool is_base64 = false;

  std::vector<Option> with_data_options(std::vector<Option> own) {
    own.insert(own.begin(), {
                                required(path_option()),
                                {"DATA", "", &data, "Put -- before data that starts with a dash"},
                                {"-f,--file", "FILE", &file, "Take the data from this file; - is the standard input"},
                                {"-b,--base64", "", &is_base64, "The data is given in base64"},
                            });
    return options(std::move(own));
  }
};

struct SetArguments : DataArguments {
  std::optional<int> version;
  bool with_stat = false;
};

struct CreateArguments : DataArguments {
  bool with_parents = false;
  bool is_sequential = false;
  bool is_ephemeral = false;
  bool is_container = false;
  std::optional<std::string> ttl;
  std::optional<std::string> acl;
};

/// Reads a file, or standard input if `name` is "-". Throws after more than `most` bytes, so that endless input cannot
/// fill memory.
std::string read_input(const std::string& name, std::size_t most) {
  if (name == "-" && shell_client()) fail_usage("--file -: the standard input is the shell's own");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(name == "-" ? nullptr : std::fopen(name.c_str(), "rbe"),
                                                               std::fclose);
  std::FILE* input = name == "-" ? stdin : opened.get();
  std::string bytes;
  for (std::array<char, 1 << 16> block{}; input != nullptr && std::feof(input) == 0 && std::ferror(input) == 0;) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), input));
    if (bytes.size() > most) throw CommandError(Error::request_too_large, name);
  }
  if (input == nullptr || std::ferror(input) != 0)
    throw Failure(fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
  return bytes;
}

std::string data_of(const DataArguments& arguments) {
  if (arguments.data && arguments.file) fail_usage("give DATA or --file, not both");
  const std::size_t most = request_limit(arguments.access) * (arguments.is_base64 ? 2 : 1);
  std::string given = arguments.file ? read_input(*arguments.file, most) : arguments.data.value_or("");
  if (!arguments.is_base64) return given;
  std::string bytes;
  if (!absl::Base64Unescape(given, &bytes)) fail_usage("the data is not base64");
  return bytes;
}

int set(const SetArguments& arguments) {
  // The data is required, so that an empty, unquoted variable in a script does not erase the node's data.
  if (!arguments.data && !arguments.file) fail_usage("give DATA, or --file FILE, or --file - for the standard input");
  std::string data = data_of(arguments);
  const Client client = connect(arguments.access, Login::if_given);
  const Stat stat =
      reply_of(client.set(arguments.path, std::move(data), arguments.version.value_or(any_version)), arguments.path);
  if (arguments.json) {
    JsonLine().add("path", arguments.path).add(stat).print();
  } else if (arguments.with_stat) {
    print_stat(stat);
  }
  return exit_status::ok;
}

CreateMode mode_of(const CreateArguments& arguments) {
  using enum CreateMode;
  if (int{arguments.is_ephemeral} + int{arguments.is_container} + int{arguments.ttl.has_value()} > 1)
    fail_usage("give only one of --ephemeral, --container and --ttl");
  if (arguments.is_container && arguments.is_sequential) fail_usage("a container cannot be sequential");
  if (arguments.is_ephemeral && !shell_client())
    fail_usage("an ephemeral node would end with this command: make it in `rookery shell`");
  if (arguments.is_container) return container;
  if (arguments.ttl) return arguments.is_sequential ? ttl_sequential : ttl;
  if (arguments.is_ephemeral) return arguments.is_sequential ? ephemeral_sequential : ephemeral;
  return arguments.is_sequential ? persistent_sequential : persistent;
}

int create(const CreateArguments& arguments) {
  // With a trailing slash, a sequential node's name is just its number.
  const bool is_nameless = arguments.is_sequential && arguments.path.size() > 1 && arguments.path.ends_with('/');
  op::Create request(node_path(arguments.path) + (is_nameless ? "/" : ""), {}, mode_of(arguments));
  if (arguments.acl) request.acl = parse_acl(*arguments.acl);
  if (arguments.ttl) request.ttl = Millis(parse_integer("--ttl", *arguments.ttl, 1));
  request.data = data_of(arguments);

  const Client client = connect(arguments.access, Login::if_given);
  Outcome<Created> outcome = client.call(request);
  if (outcome.error == Error::no_node && arguments.with_parents) {
    create_parents(client, request.path, request.acl);
    outcome = client.call(request);
  }
  if (outcome.error == Error::no_node) {
    throw CommandError(exit_status::not_found,
                       fmt::format("{}: no such node (NoNode); --parents would make it", parent_of(request.path)));
  }
  const Created created = reply_of(std::move(outcome), request.path);
  arguments.json ? JsonLine().add("path", created.path).add(created.stat).print()
                 : fmt::print("{}\n", for_terminal(created.path));
  return exit_status::ok;
}

}  // namespace

Command set_command() {
  const auto arguments = std::make_shared<SetArguments>();
  return {
      "set",
      "Replace a node's data",
      arguments->with_data_options({
          {"-v,--if-version", "N", &arguments->version, "Only if the node is at this version", any_version},
          {"--stat", "", &arguments->with_stat, "Print its new Stat"},
      }),
      on_exact_node(arguments, set),
      {{"rookery set /app/mode standby", "Set text"},
       {"rookery set /app/config --file config.json --if-version 7", "Only if nobody has changed it since version 7"},
       {"gzip < rules.txt | rookery set /app/rules --file -", "Any bytes, from a pipe"}},
  };
}

Command create_command() {
  const auto arguments = std::make_shared<CreateArguments>();
  return {
      "create",
      "Make a node, and print its path",
      arguments->with_data_options({
          {"-p,--parents", "", &arguments->with_parents, "Make the missing parents too"},
          {"--sequential", "", &arguments->is_sequential, "Add the parent's next number to the name"},
          {"-e,--ephemeral", "", &arguments->is_ephemeral, "Deleted when the session ends; only in the shell"},
          {"--container", "", &arguments->is_container, "Deleted some time after its last child"},
          {"-t,--ttl", "MS", &arguments->ttl, "Deleted once childless and unchanged for this long"},
          acl_option(arguments->acl),
      }),
      [arguments] { return create(*arguments); },
      {{"rookery create -p /app/config/mode active", "With /app and /app/config, if they are missing"},
       {"rookery create /app/jobs/job- --sequential --file job.json", "Prints such as /app/jobs/job-0000000007"},
       {"rookery create /app/secret --acl auth::cdrwa --digest-file login", "For this login alone"}},
  };
}

}  // namespace rookery::cli
