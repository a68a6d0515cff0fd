rookery_library(base
  SOURCES buffer.cpp check.cpp clock.cpp error.cpp file.cpp log.cpp path.cpp roster.cpp utf8.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::headers spdlog::spdlog)
target_compile_definitions(rookery_base PUBLIC ROOKERY_VERSION="${PROJECT_VERSION}")
