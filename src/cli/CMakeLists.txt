add_subdirectory(bench)
add_subdirectory(drills)

add_executable(rookery
  completion.cpp
  connect.cpp
  exit.cpp
  json_line.cpp
  listing.cpp
  main.cpp
  nodes.cpp
  output.cpp
  parser.cpp
  program.cpp
  progress.cpp
  security.cpp
  commands/acl.cpp
  commands/backup.cpp
  commands/bench.cpp
  commands/changes.cpp
  commands/check.cpp
  commands/completion.cpp
  commands/diff.cpp
  commands/drill.cpp
  commands/export.cpp
  commands/import.cpp
  commands/inspect.cpp
  commands/local_ensemble.cpp
  commands/local_store.cpp
  commands/lock.cpp
  commands/manual.cpp
  commands/members.cpp
  commands/new_store.cpp
  commands/proxy.cpp
  commands/quota.cpp
  commands/read.cpp
  commands/recover.cpp
  commands/remove.cpp
  commands/restore.cpp
  commands/serve.cpp
  commands/service_manager.cpp
  commands/start_checks.cpp
  commands/supervisor.cpp
  commands/write.cpp
  shell/line_editor.cpp
  shell/shell.cpp
  shell/shell_commands.cpp
  shell/words.cpp)
target_link_libraries(rookery PRIVATE
  rookery::bench rookery::client rookery::config rookery::drills rookery::json rookery::offline rookery::recipes
  rookery::server rookery::state rookery::store absl::strings CLI11::CLI11 PkgConfig::EDIT PkgConfig::SYSTEMD)

# The parser runs only once, and is slow to compile with full optimisation. It still needs -O1, because the linker uses
# this file's copies of std::string's functions for the whole program.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

# The sanitizers bring their own allocator.
if(NOT ROOKERY_SANITIZE)
  target_sources(rookery PRIVATE allocator.cpp)
  target_link_libraries(rookery PRIVATE ${JEMALLOC_LIBRARY})
endif()
