rookery_library(admin
  SOURCES commands.cpp metrics.cpp monitor.cpp process.cpp subject.cpp words.cpp
  PUBLIC rookery::config rookery::member
  PRIVATE Boost::json prometheus-cpp::core)
