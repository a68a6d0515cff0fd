rookery_library(server
  SOURCES admin_token.cpp certificates.cpp hosts.cpp http_port.cpp listener.cpp loopback.cpp net.cpp peer.proto
          peer_channel.cpp peer_links.cpp
          peer_port.cpp peer_security.cpp recovery.cpp rehearsal.cpp server.cpp
  PUBLIC rookery::config rookery::core rookery::security
  PRIVATE rookery::admin rookery::http rookery::store Boost::headers OpenSSL::SSL Threads::Threads)
