# Every library comes from the system; tools/setup installs them.

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(Protobuf REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_library(RAFT_LIBRARY libraft.a REQUIRED)
find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
