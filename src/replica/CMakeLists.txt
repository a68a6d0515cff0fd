rookery_library(replica
  SOURCES replica.proto driver.cpp leases.cpp position.cpp proposer.cpp
  PUBLIC rookery::state
  PRIVATE ${RAFT_LIBRARY})
