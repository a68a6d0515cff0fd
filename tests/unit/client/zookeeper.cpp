#include "zookeeper.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "rookery/client.hpp"
#include "rookery/proxy.hpp"

namespace rookery::test {

ZooKeeper::ZooKeeper(const std::string& script) {
  std::string folder = std::filesystem::temp_directory_path() / "zookeeper-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  folder_ = folder;
  const std::string port = std::to_string(testing::Proxy("127.0.0.1").port());
  address_ = "127.0.0.1:" + port;

  const std::string config = folder_ / "zoo.cfg";
  std::ofstream(config)
      << "dataDir=" << folder << "\nclientPortAddress=127.0.0.1\nclientPort=" << port
      << "\ntickTime=50\nmaxSessionTimeout=60000\nmaxClientCnxns=0\nforceSync=no\npreAllocSize=1024\n";
  process_ = fork();
  if (process_ < 0) throw std::runtime_error("cannot fork");
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execl(script.c_str(), script.c_str(), config.c_str(), nullptr);
    _exit(127);
  }
  if (!Client(address_).wait_until_connected(Millis(120'000))) throw std::runtime_error(script + " did not start");
}

ZooKeeper::~ZooKeeper() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  std::filesystem::remove_all(folder_);
}

}  // namespace rookery::test
