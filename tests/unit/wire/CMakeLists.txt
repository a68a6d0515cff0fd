rookery_test(wire SOURCES wire_test.cpp LINKS rookery::wire)
