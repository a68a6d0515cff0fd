#pragma once

/// Takes the lock /consumer, and writes its fencing token to /token while it holds it.
void write_under_lock(const char* address);
