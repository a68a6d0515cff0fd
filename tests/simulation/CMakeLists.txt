# The simulator is a library because libraries are optimised, and the tests' own code is not.
add_library(rookery_test_ensemble STATIC
  client.cpp client_view.cpp ensemble.cpp faults.cpp links.cpp node.cpp oracle.cpp shipped_client.cpp simulation.cpp
  steady_writer.cpp transport.cpp trial.cpp wiretap.cpp)
target_link_libraries(rookery_test_ensemble PUBLIC rookery_test_host rookery::client)

rookery_test(simulation
  SOURCES field_cases_test.cpp founding_test.cpp health_test.cpp load_test.cpp members_test.cpp
    simulation_test.cpp
  LINKS rookery_test_ensemble)
