# A library, so that it is optimised.
add_library(rookery_test_ensemble STATIC
  client.cpp client_checks.cpp ensemble.cpp faults.cpp links.cpp node.cpp oracle.cpp simulation.cpp trial.cpp
  visitor.cpp)
target_link_libraries(rookery_test_ensemble PUBLIC rookery_test_host)

rookery_test(simulation
  SOURCES field_cases_test.cpp founding_test.cpp health_test.cpp members_test.cpp simulation_test.cpp
  LINKS rookery_test_ensemble)
