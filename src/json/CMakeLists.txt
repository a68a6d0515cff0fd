rookery_library(json
  SOURCES inspect.cpp values.cpp
  PUBLIC rookery::base Boost::json
  PRIVATE rookery::client absl::strings)
