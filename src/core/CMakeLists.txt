rookery_library(core
  SOURCES audit.cpp backup.cpp checkpointer.cpp connections.cpp ensemble_requests.cpp extensions.cpp handshake.cpp
    login.cpp member.cpp pipeline.cpp reads.cpp reaper.cpp
  PUBLIC rookery::replica rookery::watch
  PRIVATE OpenSSL::Crypto)
