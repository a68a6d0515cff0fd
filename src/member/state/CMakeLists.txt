rookery_library(state
  SOURCES state.proto acl.cpp acl_index.cpp applier.cpp batch.cpp checkpoint.cpp legacy.cpp machine.cpp node.cpp
    node_index.cpp origins.cpp proposal.cpp quota.cpp quota_figures.cpp reconfig.cpp subnet.cpp transaction.cpp tree.cpp
    writes.cpp
  PUBLIC rookery::base rookery::wire absl::btree absl::flat_hash_map absl::flat_hash_set absl::hash)
