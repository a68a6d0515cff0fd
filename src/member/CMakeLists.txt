add_subdirectory(state)
add_subdirectory(watch)
add_subdirectory(replica)

rookery_library(member
  SOURCES
    bounds.cpp
    checkpointer.cpp
    executor.cpp
    member.cpp
    reaper.cpp
    turn_timer.cpp
    inspect/inquiry.proto
    inspect/inquiry_locks.cpp
    inspect/inquiry_sessions.cpp
    inspect/inquiry_top.cpp
    inspect/inquiry_watches.cpp
    inspect/inspector.cpp
    requests/audit.cpp
    requests/backup.cpp
    requests/bound_replies.cpp
    requests/buffer_budget.cpp
    requests/client_session.cpp
    requests/client_sessions.cpp
    requests/ensemble_requests.cpp
    requests/extensions.cpp
    requests/handshake.cpp
    requests/login.cpp
    requests/lookahead.cpp
    requests/pipeline.cpp
    requests/reads.cpp
    requests/set_watches.cpp
    requests/write_window.cpp
  PUBLIC rookery::replica rookery::watch
  PRIVATE absl::inlined_vector absl::strings OpenSSL::Crypto)
