rookery_test(base SOURCES base_test.cpp LINKS rookery::base)
