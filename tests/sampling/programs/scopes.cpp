// Scopes for PMC_SAMPLE to sample, for programs_test.py: scopes SCENARIO [PLUGIN]...
#include "work.hpp"

#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <random>
#include <thread>

static thread_local std::int64_t stolen_nanoseconds = 0;

/// Takes the C library's place, so that time can be left out of a thread's CPU time.
extern "C" int clock_gettime(clockid_t clock_id, timespec* tp) noexcept {
    const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock_id, tp));
    if (clock_id != CLOCK_THREAD_CPUTIME_ID) return result;
    const std::int64_t all = tp->tv_sec * 1'000'000'000 + tp->tv_nsec - stolen_nanoseconds;
    *tp = {all / 1'000'000'000, all % 1'000'000'000};
    return result;
}

namespace {

// The loops are alike and aligned, so their times go by their lengths.
volatile int last_run = 0;
[[gnu::noinline, gnu::aligned(64)]] void three(std::uint64_t length) {
    support::known_loop(3 * length);
    last_run = 3;
}
[[gnu::noinline, gnu::aligned(64)]] void one(std::uint64_t length) {
    support::known_loop(length);
    last_run = 1;
}
[[gnu::noinline]] void early(long microseconds) {
    spin_for(microseconds);
    last_run = 4;
}
[[gnu::noinline]] void late(long microseconds) {
    spin_for(microseconds);
    last_run = 5;
}
[[gnu::noinline, gnu::aligned(64)]] void elsewhere(std::uint64_t length) {
    support::known_loop(length);
    last_run = 2;
}

long cpu_milliseconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

/// Calls that are shorter than the time between two samples, on threads that start late.
void shares() {
    for (unsigned seed = 1; seed <= 4; ++seed)
        std::thread{[seed] {
            std::minstd_rand random{seed};
            while (cpu_milliseconds() < 500) {
                const std::uint64_t length = 50'000 + random() % 50'000;
                PMC_SCOPE("outer");
                {
                    PMC_SCOPE("mixed");
                    three(length);
                    one(length);
                }
                elsewhere(length);
            }
        }}.join();
}

void long_call() {
    PMC_SCOPE("long");
    early(300'000);
    late(900'000);
}

void empty_scopes() {
    PMC_SCOPE("loop");
    while (cpu_milliseconds() < 200)
        for (int turn = 0; turn < 100'000; ++turn) PMC_SCOPE("empty");
}

void faults() {
    for (int call = 0; call < 200; ++call) {
        support::fresh_pages pages{10};
        PMC_SCOPE("ten pages");
        pages.touch(10);
        one(100'000);
    }
}

void sample(const char* setting) {
    pmc::options options;
    options.sample = setting;
    pmc::configure(options);
}

void work(void (*function)(long)) {
    PMC_SCOPE("work");
    function(20'000);
}

void switches_on_and_off() {
    PMC_SCOPE("all");
    for (int round = 0; round < 2; ++round) {
        for (int call = 0; call < 3; ++call) work(early);
        sample("cpu-clock/period=200000/");
        work(late);
        sample("off");
    }
    work(early);
}

/// Each thread lives for about one period, of which `one` has the first quarter.
void short_threads() {
    const long start = cpu_milliseconds();
    one(30'000'000);
    const auto quarter = static_cast<std::uint64_t>(30'000'000 / 4 / (cpu_milliseconds() - start));
    for (int thread = 0; thread < 1000; ++thread)
        std::thread{[quarter] {
            PMC_SCOPE("request");
            one(quarter);
            three(quarter);
        }}.join();
}

/// A loop whose turns take just one period of CPU time.
void lockstep() {
    const auto now = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
    };
    for (long tick = 0, start = now(); tick < 2000; ++tick, start += 1000) {
        PMC_SCOPE("tick");
        while (now() < start + 500) one(20'000);
        while (now() < start + 1000) elsewhere(20'000);
    }
}

/// The second thread finds no descriptor for its samples, and counts through rusage.
void unsampled_thread() {
    const auto serve = [](void (*function)(long)) {
        PMC_SCOPE("serve");
        function(200'000);
    };
    serve(early);
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit few{4, limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    std::thread{serve, late}.join();
    setrlimit(RLIMIT_NOFILE, &limit);
}

char buffer[1 << 20];
volatile std::size_t buffer_size = sizeof buffer;

[[gnu::noinline]] void read_noise(int source) {
    last_run = static_cast<int>(read(source, buffer, sizeof buffer));
}

void stay_in_kernel(int source, long milliseconds) {
    for (const long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        read_noise(source);
}

/// Three quarters of the time are spent in the kernel.
void kernel() {
    const int source = open("/dev/urandom", O_RDONLY);
    for (int call = 0; call < 4; ++call) { // each short enough for the buffer
        PMC_SCOPE("request");
        stay_in_kernel(source, 75);
        late(25'000);
    }
}

/// Acts as a hypervisor that stops the CPU: no user code runs, and the thread is not charged.
void steal(int source, long milliseconds) {
    const long start = cpu_milliseconds();
    stay_in_kernel(source, milliseconds);
    stolen_nanoseconds += (cpu_milliseconds() - start) * 1'000'000;
}

/// Half of the time is stolen, and a quarter is spent in the kernel.
void stolen() {
    const int source = open("/dev/urandom", O_RDONLY);
    for (int call = 0; call < 4; ++call) {
        PMC_SCOPE("request");
        steal(source, 50);
        stay_in_kernel(source, 25);
        late(25'000);
    }
}

[[gnu::noinline]] void clear_often() {
    for (int turn = 0; turn < 3; ++turn) std::memset(buffer, last_run, buffer_size);
    last_run = 6;
}
[[gnu::noinline]] void clear_once() {
    std::memset(buffer, last_run, buffer_size);
    last_run = 7;
}

/// One long call would fill the buffer, and a few stand-ins would then decide the shares.
[[gnu::noinline]] void callers() {
    while (cpu_milliseconds() < 300) {
        PMC_SCOPE("clear");
        for (int turn = 0; turn < 100; ++turn) {
            clear_often();
            clear_once();
        }
    }
}

/// Two threads that run for microseconds between switches, and then one of them at length.
void switches() {
    int there[2];
    int back[2];
    if (pipe(there) != 0 || pipe(back) != 0) return;
    char byte = 0;
    std::thread echo{[&] {
        for (char got = 0; read(there[0], &got, 1) == 1 && write(back[1], &got, 1) == 1;) {
        }
    }};
    while (cpu_milliseconds() < 400) {
        PMC_SCOPE("trip");
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) break;
    }
    close(there[1]);
    echo.join();
    for (int call = 0; call < 40; ++call) work(late);
}

void outside() {
    std::thread{early, 300'000}.join();
    for (int call = 0; call < 5; ++call) work(late);
}

/// Code that counts its argument down, twice, under two names.
void generated() {
#if defined(__x86_64__)
    constexpr unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    auto* code = static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    std::ofstream map{path};
    for (char* start : {code, code + 64}) {
        std::memcpy(start, count_down, sizeof count_down);
        map << static_cast<void*>(start) << (start == code ? " 6 filter" : " 6 join") << std::endl;
        PMC_SCOPE("query");
        reinterpret_cast<void (*)(long)>(start)(100'000'000);
    }
    pmc::write_report(pmc::snapshot(), "json:generated.json");
    unlink(path.c_str());
#endif
}

void restarts() {
    sample("cpu-clock/period=200000/");
    work(early);
    pmc::reset();
    work(late);
    if (fork() != 0) {
        wait(nullptr);
        return;
    }
    work(early);
    pmc::write_report(pmc::snapshot(), "json:child.json");
    _exit(0);
}

void tasks() {
    const pmc::task request{"request"};
    std::thread{[request] {
        PMC_SCOPE("pool");
        early(20'000);
        const auto running = request.run();
        late(20'000);
    }}.join();
}

/// Each plugin gets the address of the one before it, and all are gone before the scope ends.
void plugins(char** paths) {
    PMC_SCOPE("plugins");
    for (; *paths != nullptr; ++paths) {
        void* plugin = dlopen(*paths, RTLD_NOW);
        reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
        dlclose(plugin);
    }
}

/// A thread that has no scopes puts each plugin in the place of the one before it.
void swapped_plugins(char** paths) {
    for (void* plugin = nullptr; *paths != nullptr; ++paths) {
        std::thread{[&] {
            if (plugin != nullptr) dlclose(plugin);
            plugin = dlopen(*paths, RTLD_NOW);
        }}.join();
        const pmc::scope guard{*paths};
        reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
    }
}

void deleted_plugin(const char* path) {
    void* plugin = dlopen(path, RTLD_NOW);
    unlink(path);
    PMC_SCOPE("deleted");
    reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
}

} // namespace

int main(int, char** arguments) {
    const std::map<std::string, void (*)()> scenarios{{"shares", shares},
                                                      {"long", long_call},
                                                      {"empty", empty_scopes},
                                                      {"faults", faults},
                                                      {"restarts", restarts},
                                                      {"tasks", tasks},
                                                      {"on and off", switches_on_and_off},
                                                      {"short threads", short_threads},
                                                      {"lockstep", lockstep},
                                                      {"unsampled", unsampled_thread},
                                                      {"kernel", kernel},
                                                      {"stolen", stolen},
                                                      {"callers", callers},
                                                      {"switches", switches},
                                                      {"outside", outside},
                                                      {"generated", generated}};
    if (scenarios.count(arguments[1]) != 0)
        scenarios.at(arguments[1])();
    else if (arguments[1] == std::string{"swapped"})
        swapped_plugins(arguments + 2);
    else if (arguments[1] == std::string{"deleted"})
        deleted_plugin(arguments[2]);
    else
        plugins(arguments + 2);
}
