#include <fmt/core.h>

#include <memory>
#include <thread>

#include "base/check.hpp"
#include "cli/connect.hpp"
#include "cli/progress.hpp"
#include "client/checkpoint.hpp"
#include "offline/backup_file.hpp"

namespace rookery::cli {
namespace {

using wire::CheckpointPart;

struct Arguments {
  std::optional<std::string> file;
  Access access;
};

void require(Error error) {
  if (error == Error::ok) return;
  if (error == Error::no_auth) throw Failure("a backup needs the super user or the server's admin.token");
  if (error == Error::unsupported) throw Failure("that server is not Rookery; for ZooKeeper, see `rookery import`");
  // After a reconnect, the server answers BadArguments, because the checkpoint belonged to the earlier connection.
  throw Failure(fmt::format("the backup broke off ({}), and no file was made",
                            name_of(error == Error::bad_arguments ? Error::connection_loss : error)));
}

void download(const Client& server, Millis timeout, offline::BackupWriter& writer, const offline::Progress& progress) {
  // After the sync, this member has every write that any member has acknowledged.
  require(server.sync().error);
  const SteadyTime deadline = SteadyTime::clock::now() + timeout;
  for (std::uint64_t number = 0, bytes = 0;;) {
    const auto page = server.call(client::ReadCheckpoint{number});
    require(page.error);
    if (page->part == CheckpointPart::end) return;
    if (page->part == CheckpointPart::not_yet) {
      if (SteadyTime::clock::now() > deadline) throw Failure("the server has saved no checkpoint within --timeout");
      progress("Waiting for a checkpoint", 0, 0);
      std::this_thread::sleep_for(Millis(20));
      continue;
    }
    writer.add(page->records);
    ++number;
    bytes += page->records.size();
    progress("Copying", bytes, 0);
  }
}

int back_up(const Arguments& arguments) {
  if (!arguments.file) throw Failure("name the file to make: rookery backup FILE");
  const offline::Progress progress = progress_line();
  offline::NewFile file(*arguments.file);
  discard_on_signal(file);
  offline::BackupWriter writer(file);
  download(connect(arguments.access, Login::super_user), arguments.access.timeout(), writer, progress);
  const offline::BackupSummary summary = writer.finish(progress);
  print_line(fmt::format("Backed up {} nodes, up to zxid {:#x}, to {}.", summary.nodes, to_int(summary.zxid),
                         *arguments.file));
  return 0;
}

}  // namespace

Command backup_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "backup",
      "Copy a running server's data into one file, while writes go on",
      with_access_options({{"FILE", "", &arguments->file, "The file to make; it must not exist"}}, arguments->access),
      [arguments] { return back_up(*arguments); },
      {{"rookery backup nightly.backup --config zoo.cfg", "On a member's machine"}},
  };
}

}  // namespace rookery::cli
