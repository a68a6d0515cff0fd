/// jemalloc reads this before `main`. Left alone it holds freed pages for ten seconds, and for good once the program
/// is idle; with this a thread of its own returns them within a second. MALLOC_CONF overrides it.
extern "C" {
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";
}
