rookery_library(client
  SOURCES address.cpp board.cpp client.cpp engine.cpp extensions.cpp feed.cpp inspect.cpp
          inspect_terms.cpp loop.cpp pipeline.cpp
          replies.cpp requests.cpp session.cpp session_input.cpp streams.cpp submit.cpp tls_link.cpp watches.cpp
  PUBLIC rookery::base Boost::headers Threads::Threads
  PRIVATE rookery::security rookery::wire)
target_compile_features(rookery_client PUBLIC cxx_std_20)
