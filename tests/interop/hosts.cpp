// Preloaded into a server in place of the name service. A name leads to the address in the file $TEST_HOSTS/NAME.
// Without such a file only numeric addresses resolve, so no name server is ever asked.

#include <dlfcn.h>
#include <netdb.h>

#include <cstdlib>
#include <fstream>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's parameter names are reserved.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const char* folder = secure_getenv("TEST_HOSTS");
  std::string address;
  if (host != nullptr && folder != nullptr) std::ifstream(std::string(folder) + "/" + host) >> address;
  addrinfo numeric = hints != nullptr ? *hints : addrinfo{};
  numeric.ai_flags |= AI_NUMERICHOST;
  return real(address.empty() ? host : address.c_str(), service, &numeric, found);
}
