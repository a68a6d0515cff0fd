rookery_library(watch
  SOURCES history.proto block.cpp catch_up.cpp heat.cpp history.cpp paths.cpp stream.cpp streams.cpp table.cpp walk.cpp
  PUBLIC rookery::state Boost::headers absl::node_hash_map)
