rookery_library(core
  SOURCES audit.cpp backup.cpp bound_replies.cpp bounds.cpp
    checkpointer.cpp connections.cpp ensemble_requests.cpp extensions.cpp handshake.cpp
    inquiry.proto inquiry_locks.cpp inquiry_sessions.cpp inquiry_top.cpp inquiry_watches.cpp inspector.cpp
    login.cpp lookahead.cpp member.cpp pipeline.cpp pipeline_catch_up.cpp pipeline_exclusive.cpp reads.cpp reaper.cpp
  PUBLIC rookery::replica rookery::watch
  PRIVATE absl::inlined_vector absl::strings OpenSSL::Crypto)
