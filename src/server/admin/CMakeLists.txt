rookery_library(admin
  SOURCES commands.cpp member_view.cpp metrics.cpp monitor.cpp process.cpp words.cpp
  PUBLIC rookery::config rookery::member
  PRIVATE Boost::json prometheus-cpp::core)
