add_subdirectory(page)

rookery_library(http
  SOURCES changes.cpp channel.cpp client.cpp connection.cpp ensemble.cpp guards.cpp nodes.cpp reader.cpp request.cpp
          response.cpp routes.cpp sliced_json.cpp
  PUBLIC rookery::admin rookery::client
  PRIVATE rookery::json rookery::page absl::strings Boost::url)
