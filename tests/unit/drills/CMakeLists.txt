rookery_test(drills SOURCES broken_recipes_test.cpp LINKS rookery::drills)
