rookery_library(watch
  SOURCES history.proto block.cpp block_cache.cpp catch_up.cpp event_feeder.cpp event_sender.cpp history.cpp
          hot_paths.cpp last_changes.cpp output.cpp path_filter.cpp path_ids.cpp removal_index.cpp shared_values.cpp
          stream.cpp streams.cpp table.cpp tree_walk.cpp watched_paths.cpp
  PUBLIC rookery::state Boost::headers absl::node_hash_map)
