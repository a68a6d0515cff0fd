rookery_library(watch
  SOURCES history.proto block.cpp catch_up.cpp heat.cpp history.cpp stream.cpp streams.cpp table.cpp walk.cpp
  PUBLIC rookery::state Boost::headers absl::inlined_vector absl::node_hash_map)
