/// jemalloc reads these options before `main`. By default it keeps freed pages for ten seconds, and keeps them
/// indefinitely once the program is idle. With these options, a background thread returns them to the system within a
/// second. It does that for blocks above 8 MiB too, which the thread that frees them would otherwise have to return
/// itself. The environment variable MALLOC_CONF overrides these options.
extern "C" {
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:1000,oversize_threshold:0";
}
