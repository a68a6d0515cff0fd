rookery_library(json
  SOURCES values.cpp
  PUBLIC rookery::base Boost::json
  PRIVATE absl::strings)
