// A shared object whose static function has the name that -DHOT gives.
#include "work.hpp"

#if !defined(HOT)
#define HOT hot
#endif

[[gnu::noinline]] static void HOT() { spin_for(40'000); }

extern "C" void run() { HOT(); }
