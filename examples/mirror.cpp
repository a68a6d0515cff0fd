// Keeps a copy of a subtree from a stream, and tries it on a test server, across a cut and a restart.
//
//   example_mirror

#include <iostream>
#include <map>
#include <rookery/client.hpp>
#include <rookery/testing.hpp>

using Copy = std::map<std::string, std::string>;

void catch_up(Copy& copy, const rookery::Stream& stream, rookery::Zxid goal) {
  while (stream.position() < goal) {
    const rookery::Batch batch = stream.next().value();  // Throws `compacted`: then open a new stream.
    if (batch.type == rookery::BatchType::restart) copy.clear();
    for (const rookery::Change& change : batch.changes) {
      if (change.type == rookery::ChangeType::removed) {
        copy.erase(change.path);
      } else {
        copy[change.path] = change.data;
      }
    }
  }
}

int main() {
  rookery::testing::Server server;
  rookery::testing::Proxy proxy(server.address());
  const rookery::Client reader(proxy.address());
  rookery::Client(server.address()).create("/app", "old").check();
  const rookery::Stream stream = reader.open_stream("/app", {.contents = true, .with_data = true}).value();

  proxy.refuse();
  server.restart();
  const rookery::Client writer(server.address());
  const rookery::Zxid last = writer.create("/app/flag", "on")->stat.czxid;
  proxy.heal();

  Copy copy;
  catch_up(copy, stream, last);
  for (const auto& [path, data] : copy) std::cout << path << "=" << data << " ";
  std::cout << "\n";
}
