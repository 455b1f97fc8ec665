// A shared object whose static function has the name that -DHOT gives. With -DSECOND_PART, it is
// another file of that object, with a static function of its own.
#include "work.hpp"

#if !defined(HOT)
#define HOT hot
#endif

[[gnu::noinline]] static void HOT() { spin_for(40'000); }

#if defined(SECOND_PART)
void second_part() {
    HOT();
    HOT();
    HOT();
}
#else
[[gnu::weak]] void second_part();

extern "C" void run() {
    HOT();
    if (second_part != nullptr) second_part();
}
#endif
