#include <fcntl.h>
#include <unistd.h>

#include "cli/exit.hpp"
#include "cli/parser.hpp"

namespace {

/// Opens /dev/null in place of any standard stream that is closed. Otherwise a socket or a file would get the stream's
/// descriptor, and would receive whatever is printed. Input is opened for writing and output for reading, so that using
/// a closed stream still fails.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int main(int count, char** arguments) {
  fill_closed_streams();
  namespace cli = rookery::cli;
  return cli::run_and_report([&] { return cli::run_command(cli::program(), {arguments + 1, arguments + count}); });
}
