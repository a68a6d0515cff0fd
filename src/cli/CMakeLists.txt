add_executable(rookery main.cpp bench.cpp drill.cpp proxy.cpp serve.cpp)
target_link_libraries(rookery PRIVATE rookery::bench rookery::config rookery::drills rookery::server CLI11::CLI11)
# The parser runs once, and takes twice as long to compile when it is optimised.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The sanitizers bring their own allocator.
if(NOT ROOKERY_SANITIZE)
  target_link_libraries(rookery PRIVATE ${JEMALLOC_LIBRARY})
endif()
