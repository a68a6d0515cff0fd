/// jemalloc reads these options before `main`. By default it keeps freed pages for ten seconds, and keeps them
/// indefinitely once the program is idle. With these options, a background thread returns them to the system within a
/// second. The environment variable MALLOC_CONF overrides them.
extern "C" {
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";
}
