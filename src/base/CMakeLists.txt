rookery_library(base
  SOURCES buffer.cpp check.cpp clock.cpp error.cpp file.cpp log.cpp log_sink.cpp path.cpp roster.cpp utf8.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::headers spdlog::spdlog Threads::Threads)
target_compile_definitions(rookery_base PUBLIC ROOKERY_VERSION="${PROJECT_VERSION}")
