#include <fcntl.h>
#include <unistd.h>

#include "cli/exit.hpp"
#include "cli/parser.hpp"

namespace {

/// Else a socket or a file would get the number of a closed standard stream, and with it what is printed. The
/// stand-ins are open the wrong way round, so that using them still fails.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int main(int count, char** arguments) {
  fill_closed_streams();
  namespace cli = rookery::cli;
  return cli::status_of([&] { return cli::run_command(cli::program(), {arguments + 1, arguments + count}); });
}
