add_subdirectory(config)
add_subdirectory(store)
add_subdirectory(admin)
add_subdirectory(http)

rookery_library(server
  SOURCES
    admin_token.cpp
    certificates.cpp
    loopback.cpp
    rehearsal.cpp
    server.cpp
    clients/admission.cpp
    clients/closer.cpp
    clients/handshakes.cpp
    clients/http_port.cpp
    clients/listener.cpp
    clients/port.cpp
    clients/transport.cpp
    clients/transports.cpp
    peers/peer.proto
    peers/peer_bridge.cpp
    peers/peer_channel.cpp
    peers/peer_connection.cpp
    peers/peer_dialler.cpp
    peers/peer_frames.cpp
    peers/peer_links.cpp
    peers/peer_port.cpp
    peers/peer_security.cpp
    peers/warning_limiter.cpp
  PUBLIC rookery::config rookery::member rookery::net rookery::security
  PRIVATE rookery::admin rookery::http rookery::store Boost::headers OpenSSL::SSL Threads::Threads)
