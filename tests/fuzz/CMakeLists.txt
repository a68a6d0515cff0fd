add_library(rookery_fuzz_targets STATIC decoder.cpp member.cpp script.cpp)
target_link_libraries(rookery_fuzz_targets PUBLIC rookery_test_host)
rookery_test(fuzz SOURCES fuzz_test.cpp LINKS rookery_fuzz_targets)

# Only the fuzz preset builds these; elsewhere they are declared so that tools/lint can check them.
foreach(name decoder member)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL entry.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE ROOKERY_FUZZ_TARGET=${name})
  target_link_libraries(fuzz_${name} PRIVATE rookery_fuzz_targets)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
