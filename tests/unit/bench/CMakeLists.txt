rookery_test(bench SOURCES bench_test.cpp LINKS rookery::bench)
