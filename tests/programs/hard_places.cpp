// Runs a process's first checks in a hard place, and prints what became of them.
#include <pmc/check.hpp>

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {

void allocate_once() {
    void* const block = std::malloc(10);
    pmc::keep(block);
    std::free(block);
}

void print_allocations() {
    const pmc::count found = pmc::measure("allocations", allocate_once)["allocations"];
    std::puts(found.value() ? std::to_string(found.raw()).c_str() : "none");
}

void without_descriptors() {
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{0, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    print_allocations();
    setrlimit(RLIMIT_NOFILE, &usual);
    print_allocations();
}

void while_forking() {
    const auto passes = [] {
        return static_cast<bool>(pmc::check("allocations <= 1, page-faults < 99", allocate_once));
    };
    std::atomic<bool> done{false};
    std::thread checking{[&] {
        while (!done) passes();
    }};
    for (int child = 0; child < 8; ++child) {
        usleep(1000);
        if (fork() != 0) continue;
        alarm(60);
        _exit(passes() ? 0 : 1);
    }
    done = true;
    checking.join();
    int passed = 0;
    for (int status = 0; wait(&status) > 0;) passed += status == 0 ? 1 : 0;
    std::printf("%d children passed\n", passed);
}

/// Its name is long enough to take the demangler more stack than there is.
template <class... Many>
[[gnu::noinline]] void with_long_name() {
    allocate_once();
    pmc::keep(sizeof...(Many));
}

template <std::size_t... Each>
void call_long_name(std::index_sequence<Each...>) {
    with_long_name<char[Each + 1]...>();
}

void on_small_stacks() {
    static int calls = 0;
    const auto check = [](void* first_line) -> void* {
        const auto work = [] { ++calls, call_long_name(std::make_index_sequence<150>{}); };
        (void)pmc::check_baseline("small", "allocations +0", work);
        const std::string all{pmc::check("allocations <= 0, page-faults < 99", work).message()};
        *static_cast<std::string*>(first_line) = all.substr(0, all.find('\n'));
        return nullptr;
    };
    for (const std::size_t size : {16U << 10, 32U << 10}) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, size);
        pthread_t thread{};
        std::string first_line;
        if (pthread_create(&thread, &attributes, check, &first_line) == 0)
            pthread_join(thread, nullptr);
        std::printf("%d calls: %s\n", calls, first_line.c_str());
    }
}

} // namespace

int main(int argc, char** argv) {
    const std::string place = argc > 1 ? argv[1] : "";
    if (place == "descriptors") without_descriptors();
    if (place == "fork") while_forking();
    if (place == "stack") on_small_stacks();
}
