// The client without Asio: blocking calls, a compare-and-set and a watch.
//
//   example_blocking HOST:PORT

#include <iostream>
#include <rookery/client.hpp>

int main(int argc, char** argv) {
  const rookery::Client client(argc > 1 ? argv[1] : "localhost:2181");

  const auto created = client.create("/greeting", "hello");
  if (!created && created.error != rookery::Error::node_exists) {
    std::cerr << "cannot create /greeting: " << name_of(created.error) << " " << client.status().problem << "\n";
    return 1;
  }

  const rookery::Watch watch = client.make_watch();
  const rookery::Node node = client.get("/greeting", watch).value();  // value() throws on an error.
  client.set("/greeting", node.data + ", world", node.stat.version).check();
  std::cout << watch.next()->path << " is now: " << client.get("/greeting")->data << "\n";
}
