rookery_test(base SOURCES base_test.cpp roster_test.cpp LINKS rookery::base)
