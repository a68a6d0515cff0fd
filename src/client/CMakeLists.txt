rookery_library(client
  SOURCES address.cpp client.cpp engine.cpp extensions.cpp feed.cpp inspect.cpp inspect_terms.cpp login.cpp loop.cpp
          pipeline.cpp replies.cpp requests.cpp session.cpp shared_status.cpp streams.cpp submit.cpp tls_link.cpp
          watches.cpp
  PUBLIC rookery::base Boost::headers Threads::Threads
  PRIVATE rookery::security rookery::wire)
target_compile_features(rookery_client PUBLIC cxx_std_20)
