// Runs out of memory on purpose, and checks what pmc makes of that.
//
// usage: out_of_memory PHASE NUMBER once|always
// In that phase, the allocation with that number fails, or all from it on do. The program writes
// "(failing)" to stderr if it gets so far. Both operator new and mmap count as allocations.
//
// usage: out_of_memory PHASE NUMBER limit
// From that phase on, RLIMIT_AS lets the program grow by that many pages.
#include <pmc/pmc.hpp>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

const char* failing_phase = "";
long successes_left = 0;
bool stays_short = false;
bool uses_limit = false;
bool is_failing_phase = false;

void limit_growth(long pages) {
    char text[64] = {};
    const int file = open("/proc/self/statm", O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0) std::abort();
    close(file);
    const auto bytes = static_cast<rlim_t>((std::atol(text) + pages) * getpagesize());
    const rlimit limit{bytes, bytes};
    if (setrlimit(RLIMIT_AS, &limit) != 0) std::abort();
}

void begin_phase(const char* name) {
    const bool is_chosen = std::strcmp(name, failing_phase) == 0;
    if (is_chosen && uses_limit) limit_growth(successes_left);
    is_failing_phase = is_chosen && !uses_limit;
}

bool fails() {
    if (!is_failing_phase) return false;
    const long left = successes_left--;
    if (left == 0 && write(STDERR_FILENO, "(failing)", 9) != 9) std::abort();
    return left == 0 || (left < 0 && stays_short);
}

void read_arguments(int count, char** words, char**) {
    if (count != 4) return;
    failing_phase = words[1];
    successes_left = std::atol(words[2]);
    stays_short = std::strcmp(words[3], "always") == 0;
    uses_limit = std::strcmp(words[3], "limit") == 0;
    begin_phase("start");
}
[[gnu::used, gnu::section(".preinit_array")]] const auto before_constructors = read_arguments;

/// 300 calls. Where scopes are to fail, a call tree needs more memory for them several times.
void make_calls() {
    const bool has_many_paths = uses_limit || std::strstr("scopes end", failing_phase) != nullptr;
    for (int path = 0; path < 150; ++path) {
        PMC_SCOPE("outer");
        char name[1000] = "inner";
        if (has_many_paths) std::snprintf(name, sizeof name, "%0999d", path);
        const pmc::scope inner{name};
    }
}

void* run_thread(void*) {
    begin_phase("scopes");
    make_calls();
    begin_phase("end");
    return nullptr;
}

template <class Work>
void try_in_phase(const char* name, const Work& work) {
    begin_phase(name);
#if defined(__cpp_exceptions)
    try {
        work();
    } catch (const std::bad_alloc&) {
        if (!uses_limit && successes_left >= 0) std::abort();
    }
#else
    work();
#endif
    begin_phase("");
}

} // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the names are reserved
extern "C" void* mmap(void* at, size_t size, int access, int flags, int file,
                      off_t offset) noexcept {
    if (!fails())
        return reinterpret_cast<void*>(syscall(SYS_mmap, at, size, access, flags, file, offset));
    errno = ENOMEM;
    return MAP_FAILED;
}

[[gnu::noinline]] void* operator new(std::size_t size) {
    void* memory = fails() ? nullptr : std::malloc(size);
    if (memory == nullptr) std::__throw_bad_alloc();
    return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

int main() {
    begin_phase("");
    if (uses_limit) { // the program itself must need no more memory
        begin_phase("scopes");
        for (int turn = 0; turn < 3; ++turn) make_calls();
        begin_phase("exit");
        return 7;
    }
    pmc::options options;
    options.events = "page-faults,task-clock,context-switches";
    try_in_phase("configure", [&] { pmc::configure(options); });
    pmc::configure(options);

    pthread_t thread;
    if (pthread_create(&thread, nullptr, run_thread, nullptr) != 0) return 1;
    pthread_join(thread, nullptr);
    begin_phase("");
    make_calls();
    try_in_phase("snapshot", [] { (void)pmc::snapshot(); });
    make_calls();
    begin_phase("exit");
    return 7;
}
