// Ends in the way that its argument names.
#include <pmc/scope.hpp>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace {

struct static_object {
    static_object() { PMC_SCOPE("constructor"); }
    ~static_object() { PMC_SCOPE("destructor"); }
} an_object;

// As early as pmc's own start, and first on the link line.
[[gnu::constructor(101)]] void before_pmc() { PMC_SCOPE("early"); }

void* record_for_ever(void* started) {
    for (;;) {
        {
            PMC_SCOPE("detached");
            const pmc::scope named{"named"};
        }
        __atomic_store_n(static_cast<bool*>(started), true, __ATOMIC_RELEASE);
    }
}

void start_detached_thread() {
    static bool started = false;
    pthread_t thread;
    pthread_create(&thread, nullptr, record_for_ever, &started);
    pthread_detach(thread);
    while (!__atomic_load_n(&started, __ATOMIC_ACQUIRE)) usleep(100);
}

/// The child ends last, when it could do its parent's file the most harm.
void fork_a_child() {
    int ends[2];
    if (pipe(ends) != 0 || fork() != 0) return;
    close(ends[1]);
    char byte = 0;
    if (read(ends[0], &byte, 1) != 0) _exit(1);
    { PMC_SCOPE("child"); }
    std::exit(0);
}

int fibonacci(int index) {
    PMC_FUNCTION();
    return index < 2 ? index : fibonacci(index - 1) + fibonacci(index - 2);
}

} // namespace

int main(int argc, char** argv) {
    const char* way = argc > 1 ? argv[1] : "";
    if (std::atexit([] { PMC_SCOPE("atexit"); }) != 0) return 1;
    PMC_SCOPE("main");
    { PMC_SCOPE("work"); }
    if (std::strcmp(way, "detached") == 0) start_detached_thread();
    if (std::strcmp(way, "fork") == 0) fork_a_child();
    if (std::strcmp(way, "recurse") == 0) fibonacci(10);
    if (std::strcmp(way, "exit") == 0) {
        const auto running = pmc::task{"request"}.run();
        PMC_SCOPE("leaving");
        usleep(10'000);
        std::exit(7);
    }
    return 7;
}
