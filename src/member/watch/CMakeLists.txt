rookery_library(watch
  SOURCES history.proto block.cpp catch_up.cpp heat.cpp history.cpp last_changes.cpp paths.cpp removals.cpp stream.cpp
          streams.cpp summary.cpp table.cpp walk.cpp watched_paths.cpp
  PUBLIC rookery::state Boost::headers absl::node_hash_map)
