// What only translation has to get right: code that changes, a full cache, and its memory.
#include "software/stepping.hpp"

#include <pmc/keep.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/prctl.h>

#include <atomic>
#include <cstring>
#include <map>
#include <regex>
#include <thread>

namespace translation_test {

using namespace stepping;

constexpr int any_access = PROT_READ | PROT_WRITE | PROT_EXEC;

/// Empty if there is no such library.
std::string ask_library(const char* library, const char* function) {
    void* const loaded = dlopen(library, RTLD_LAZY);
    if (loaded == nullptr) return {};
    std::string answer = reinterpret_cast<const char* (*)()>(dlsym(loaded, function))();
    dlclose(loaded);
    return answer;
}

#if defined(__x86_64__)
[[gnu::noinline]] void use_libraries() {
    char text[64];
    std::snprintf(text, sizeof text, "%f %s", 3.25, "and more");
    try {
        throw std::runtime_error{text};
    } catch (const std::exception& error) {
        pmc::keep(std::strlen(error.what()));
    }
    std::map<int, int> squares;
    for (int at = 0; at < 5; ++at) squares[at] = at * at;
}

TEST_CASE("library code counts the same translated and stepped") {
    SKIP_UNLESS(!helpers::sanitized);
    // String functions take other ways near the end of a page, so checks align the stack too.
    const auto work = [] {
        alignas(4096) char page[4096];
        pmc::keep(&page);
        use_libraries();
        pmc::keep(&page);
    };
    work();
    work(); // now the heap's lists stay as they are
    const auto functions = pmc::detail::find_known_functions();
    const step_result stepped = counts_of<stepper>(work, functions);
    const step_result translated = counts_of<translated_call>(work, functions);
    CHECK(translated.counts[software_event::steady_instructions] ==
          stepped.counts[software_event::steady_instructions]);
    CHECK(translated.counts[software_event::linker_instructions] ==
          stepped.counts[software_event::linker_instructions]);
    CHECK(translated.counts[software_event::allocations] ==
          7); // the exception, its text and five nodes
    CHECK(stepped.counts[software_event::allocations] == 7);
    // Setting up a stepper allocates, so only now is the heap the same for both.
    auto steps = make_counter<stepper>();
    work();
    work();
    steps.run(bind(work));
    const std::uint64_t whole = instructions_of<translated_call>(work);
    CHECK(steps.result().counts[software_event::instructions] -
              run<stepper>([] {}).counts[software_event::instructions] ==
          whole);
}
#endif

TEST_CASE("a backtrace is the same") {
    std::vector<void*> traces[2] = {std::vector<void*>(3), std::vector<void*>(3)};
    for (std::vector<void*>& trace : traces) {
        const auto take = [&] { pmc::keep(backtrace(trace.data(), 1)); };
        auto work = bind(take);
        pmc::keep(work);
        if (&trace == traces)
            work.function(work.callable);
        else
            make_counter<translated_call>().run(work);
    }
    CHECK(traces[0][0] != nullptr);
    CHECK(traces[0][0] == traces[1][0]);
}

#if defined(__x86_64__)
TEST_CASE("code that is rewritten runs as it is now") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages code{4096, any_access};
    long sum = 0;
    const auto rewrite = [&](std::size_t nops) {
        return instructions_of<translated_call>([&] {
            sum = 0;
            for (int turn = 1; turn <= 1500; ++turn) {
                std::fill_n(code.start, 64, 0x90);
                write_function(code.start + nops, turn, 0);
                sum += call(code.start);
            }
        });
    };
    rewrite(0);
    CHECK(rewrite(3) - rewrite(0) == 3 * 1500);
    CHECK(sum == 1500 * 1501 / 2);
}

TEST_CASE("an instruction may rewrite the next one") {
    const pages code{4096, any_access};
    const unsigned char bumps_its_result[] = {0xfe, 0x05, 1, 0, 0, 0, // inc byte [rip + 1]
                                              0xb8, 0,    0, 0, 0, 0xc3};
    std::memcpy(code.start, bumps_its_result, sizeof bumps_its_result);
    int sum = 0;
    CHECK(end_of([&] {
              for (int turn = 0; turn < 4; ++turn) sum += call(code.start);
          }) == step_end::finished);
    CHECK(sum == 1 + 2 + 3 + 4);
}
#endif

TEST_CASE("code that another thread replaces runs as it is now") {
    const pages code{4096, PROT_NONE};
    std::atomic<int> wanted{0};
    std::atomic<int> ready{0};
    std::thread compiler{[&] {
        for (int version = 1; version <= 3; ++version) {
            while (wanted != version) std::this_thread::yield();
            mprotect(code.start, 4096, PROT_READ | PROT_WRITE);
            write_function(code.start, version, 5);
            mprotect(code.start, 4096, PROT_READ | PROT_EXEC);
            ready = version;
        }
    }};
    int digits = 0;
    CHECK(end_of([&] {
              while (wanted < 3) {
                  for (++wanted; ready != wanted;) std::this_thread::yield();
                  digits = digits * 10 + call(code.start);
              }
          }) == step_end::finished);
    compiler.join();
    CHECK(digits == 123);
}

extern "C" unsigned char patched_function[];
asm(".pushsection .text; .balign 8; .globl patched_function; patched_function: .zero 8; "
    ".popsection");

TEST_CASE("the program's own code may be patched") {
    SKIP_UNLESS(!helpers::sanitized);
    void* const page = patched_function - reinterpret_cast<std::uintptr_t>(patched_function) %
                                              pmc::detail::page_size();
    int digits = 0;
    CHECK(end_of([&] {
              for (int version = 1; version <= 3; ++version) {
                  mprotect(page, 4096, any_access);
                  write_function(patched_function, version, 0);
                  mprotect(page, 4096, PROT_READ | PROT_EXEC);
                  digits = digits * 10 + call(patched_function);
              }
          }) == step_end::finished);
    CHECK(digits == 123);
}

TEST_CASE("a full cache changes no count") {
    SKIP_UNLESS(!helpers::sanitized);
    const std::regex pattern{"([a-z]+)@([a-z]+)\\.(org|com)"};
    auto work = [&] {
        for (int turn = 0; turn < 3; ++turn) {
            char text[32];
            std::snprintf(text, sizeof text, "%g me@here.org", turn * 1.5);
            CHECK(std::regex_search(text, pattern));
        }
    };
    work();
    const auto count = [&](std::uint32_t most_blocks, bool fits) {
        translated_call counter{pmc::detail::translated_events, pmc::detail::find_known_functions(),
                                most_blocks};
        counter.run(bind(work));
        CHECK(counter.result().end == step_end::finished);
        CHECK(counter.code()->has_all_blocks() == fits);
        return std::pair{counter.result().counts[software_event::steady_instructions],
                         counter.result().counts[software_event::allocations]};
    };
    CHECK(count(256, false) == count(1 << 14, true));
}

TEST_CASE("no memory is writable and executable at once") {
    std::string maps;
    CHECK(end_of([&] { maps = helpers::read_file("/proc/self/maps"); }) == step_end::finished);
    CHECK_MENTIONS(maps, " r-xs ");
    CHECK(maps.find(" rwx") == std::string::npos);
}

TEST_CASE("translation works where no memory may become executable") {
    const int code = helpers::wait_for(helpers::start_child([] {
        constexpr int deny_write_execute = 65; // PR_SET_MDWE, of Linux 6.3
        if (prctl(deny_write_execute, 1, 0, 0, 0) != 0) return 77;
        return end_of([] {}) == step_end::finished ? 0 : 1;
    }));
    const bool kernel_can_deny = code != 77;
    SKIP_UNLESS(kernel_can_deny);
    CHECK(code == 0);
}

TEST_CASE("a library may be unloaded and another loaded in its place") {
    SKIP_UNLESS(!helpers::sanitized);
    std::string versions[2];
    const auto ask_both = [&] {
        versions[0] = ask_library("libz.so.1", "zlibVersion");
        versions[1] = ask_library("libbz2.so.1", "BZ2_bzlibVersion");
    };
    ask_both();
    SKIP_UNLESS(!versions[0].empty() && !versions[1].empty());
    const std::string expected = versions[0] + versions[1];
    CHECK(end_of([&] { ask_both(), ask_both(); }) == step_end::finished);
    CHECK(versions[0] + versions[1] == expected);
}

#if defined(__x86_64__)
TEST_CASE("what cannot be translated runs as it is, and gives no count") {
    SKIP_UNLESS(!helpers::sanitized);
    int after = 0;
    CHECK(end_of([&] { // a far return to the next instruction
              asm volatile("sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax\n"
                           "push %%rax; lretq; 1: add $128, %%rsp" ::
                               : "rax", "cc");
              after = 1;
          }) == step_end::unknown_code);
    CHECK(after == 1);

    const handling traps{SIGTRAP, count_signal};
    CHECK(end_of([] { asm volatile("int3"); }) == step_end::foreign_trap);
    CHECK(signals_seen == 1);
    CHECK(end_of([] {
              pmc::detail::change_trap_flag<true>();
              pmc::detail::change_trap_flag<false>();
          }) == step_end::foreign_trap);
    CHECK(signals_seen > 1);
}
#endif

} // namespace translation_test
#endif
