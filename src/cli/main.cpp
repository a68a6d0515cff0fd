#include "cli/exit.hpp"
#include "cli/parser.hpp"

int main(int count, char** arguments) {
  namespace cli = rookery::cli;
  return cli::status_of([&] { return cli::run_command(cli::program(), {arguments + 1, arguments + count}); });
}
