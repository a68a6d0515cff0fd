rookery_library(replica
  SOURCES
    replica.proto
    condition.cpp
    driver.cpp
    envelope.cpp
    forwarder.cpp
    founding.cpp
    health.cpp
    lag.cpp
    leases.cpp
    log.cpp
    log_reader.cpp
    membership.cpp
    membership_reconciler.cpp
    peers.cpp
    position.cpp
    proposer.cpp
    quorum.cpp
    raft_messages.cpp
    replica.cpp
    session_tracker.cpp
    snapshot_transfers.cpp
    status.cpp
    status_exchange.cpp
  PUBLIC rookery::state
  PRIVATE absl::inlined_vector raft::static)
