// A shared object whose time goes to one line of an inlined function.
[[gnu::always_inline]] static inline void inner_loop(long turns) {
    for (volatile long turn = 0; turn < turns;) turn = turn + 1; // the hot line
}

extern "C" void run() { inner_loop(100'000'000); }
