rookery_library(server
  SOURCES admin_token.cpp hosts.cpp listener.cpp loopback.cpp net.cpp peer.proto peer_channel.cpp peer_links.cpp
          peer_port.cpp peer_security.cpp recovery.cpp server.cpp tls_context.cpp tls_session.cpp
  PUBLIC rookery::base
  PRIVATE rookery::admin rookery::core rookery::store Boost::headers OpenSSL::SSL Threads::Threads)
