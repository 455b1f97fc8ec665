// PMC_READ=step for scopes. Each test has a process of its own, since threads stay translated.
#include "counters/child.hpp"
#include "software/stepping.hpp"

#include <pmc/check.hpp>
#include <pmc/pmc.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <thread>

namespace software_scopes_test {

using namespace stepping;

template <class Test>
bool passes_translated(const Test& test) {
    return helpers::passes_in_child([&] {
        pmc::options wanted;
        wanted.events = "instructions,steady-instructions,allocations,allocated-bytes,"
                        "system-calls,page-faults,task-clock";
        wanted.read = "Step";
        pmc::configure(wanted);
        test();
    });
}

template <int Count>
[[gnu::always_inline]] inline void nops() {
    asm volatile(".rept %c0; nop; .endr" : : "i"(Count));
}

/// Whether the row has this many calls, each with about `each` of the event.
bool counted(std::initializer_list<std::string_view> path, std::uint64_t calls, const char* event,
             std::uint64_t each, std::uint64_t slack = 0) {
    const pmc::profile seen = pmc::snapshot();
    const pmc::count total = seen.at(path).total[event];
    const bool is_right = seen.at(path).calls == calls && total.quality() == pmc::quality::exact &&
                          total.raw() + slack * calls >= each * calls &&
                          total.raw() <= (each + slack) * calls;
    if (!is_right) std::puts(pmc::render(seen, pmc::format::table).c_str());
    return is_right;
}

TEST_CASE("scopes count instructions and allocations in software") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(passes_translated([] {
        for (int turn = 0; turn < 1000; ++turn) {
            PMC_SCOPE("outer");
            nops<100>();
            {
                PMC_SCOPE("inner");
                nops<50>();
            }
        }
        for (int turn = 0; turn < 10; ++turn) {
            PMC_SCOPE("allocate");
            void* memory = std::malloc(50'000);
            pmc::keep(memory);
            std::free(memory);
        }
        {
            PMC_SCOPE("ask");
            for (int turn = 0; turn < 5; ++turn) syscall(SYS_getpid);
        }
        {
            PMC_SCOPE("much code");
            asm volatile(".rept 300; .rept 10; " JUMP " 1f; 1: nop; .endr; .endr");
        }
        EXPECT(counted({"outer", "inner"}, 1000, "instructions", 50, 4));
        EXPECT(counted({"outer"}, 1000, "instructions", 150, 8));
        EXPECT(counted({"outer"}, 1000, "allocations", 0));
        EXPECT(counted({"allocate"}, 10, "allocations", 1));
        EXPECT(counted({"allocate"}, 10, "steady-instructions", 10, 10));
        EXPECT(counted({"allocate"}, 10, "allocated-bytes", 50'000));
        EXPECT(counted({"allocate"}, 10, "system-calls", 0));
        EXPECT(counted({"outer"}, 1000, "system-calls", 0));
        EXPECT(counted({"ask"}, 1, "system-calls", 5));
        EXPECT(counted({"much code"}, 1, "instructions", 6000, 8));
        EXPECT(counted({"much code"}, 1, "page-faults", 0, 2));
    }));
}

TEST_CASE("scopes count first uses, and have no peak-heap") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(passes_translated([] {
        pmc::options wanted;
        wanted.events = "allocations,peak-heap";
        wanted.read = "step";
        pmc::configure(wanted);
        {
            PMC_SCOPE("first use");
            static const std::string text(100, 'x');
            pmc::keep(text);
        }
        EXPECT(counted({"first use"}, 1, "allocations", 1));
        const pmc::count peak = pmc::snapshot().at({"first use"}).total["peak-heap"];
        EXPECT(!peak.value() && peak.reason().find("only in measure()") != std::string::npos);
    }));
}

TEST_CASE("a scope is counted across the start of threads and processes, which count their own") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(passes_translated([] {
        {
            PMC_SCOPE("main");
            for (int turn = 0; turn < 20; ++turn)
                std::thread{[] {
                    PMC_SCOPE("worker");
                    nops<200>();
                }}.join();
            EXPECT(std::system("exit 3") >> 8 == 3);
            EXPECT(helpers::passes_in_child([] {
                {
                    PMC_SCOPE("child");
                    nops<300>();
                }
                EXPECT(counted({"child"}, 1, "instructions", 300, 8));
            }));
            support::known_loop(5'000'000);
        }
        EXPECT(counted({"worker"}, 20, "instructions", 200, 4));
        EXPECT(counted({"main"}, 1, "instructions", 10'000'000, 1'000'000));
    }));
}

TEST_CASE("what interrupts counting drops the open calls, and later ones are right") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(passes_translated([] {
        const handling traps{SIGTRAP, pass_breakpoint};
        const handling others{SIGUSR1, [](int) { PMC_SCOPE("in a handler"); }};
        const auto interrupt = [](void (*cause)()) {
            {
                PMC_SCOPE("interrupted");
                cause();
            }
            PMC_SCOPE("later");
            nops<100>();
        };
        interrupt([] { asm volatile(BREAKPOINT); });
        interrupt([] { send_self(SIGUSR1); });
        interrupt(
            [] { EXPECT(pmc::measure("instructions", nops<7>)["instructions"].value() >= 7); });
        EXPECT(counted({"later"}, 3, "instructions", 100, 8));
        const pmc::profile seen = pmc::snapshot();
        EXPECT(seen.at({"interrupted"}).calls == 0 && seen.at({"interrupted"}).dropped == 3);
        EXPECT(!seen.at({"interrupted", "in a handler"}).total["instructions"].value());
    }));
}

TEST_CASE("a measurement between scopes costs them nothing") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(passes_translated([] {
        for (int turn = 0; turn < 2; ++turn) {
            EXPECT(pmc::measure("instructions", [] { nops<7>(); })["instructions"].value() == 7);
            PMC_SCOPE("between");
            nops<100>();
        }
        EXPECT(counted({"between"}, 2, "instructions", 100, 8));
        EXPECT(pmc::render(pmc::snapshot(), pmc::format::table).find("Missing") ==
               std::string::npos);
    }));
}

[[gnu::noinline]] void inner_work(std::uint64_t turns) { support::known_loop(turns); }

TEST_CASE("check_scopes gates a thread that a scope starts, and names the function that grew") {
    SKIP_UNLESS(!helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto gate = [](std::uint64_t in_scope, std::uint64_t on_thread, const char* failure) {
        return passes_translated([=] {
            for (int job = 0; job < 3; ++job) {
                PMC_SCOPE("job");
                inner_work(in_scope);
                std::thread{inner_work, on_thread}.join();
                std::thread{[] {
                    PMC_SCOPE("has its own entry");
                    support::known_loop(1'000'000);
                }}.join();
            }
            const pmc::verdict found = pmc::check_scopes("steady-instructions +1%, allocations +0");
            const std::string& text = found.message();
            const bool as_expected =
                failure == nullptr
                    ? found.outcome() == pmc::outcome::pass
                    : text.rfind(failure, 0) == 0 && text.rfind("FAILED") == 0 &&
                          text.find("inner_work(") < text.find('\n', text.find("grew most") + 10);
            if (!as_expected) std::puts(text.c_str());
            EXPECT(as_expected);
        });
    };
    REQUIRE(helpers::recording([&] { return gate(100'000, 500'000, nullptr); }));
    CHECK_MENTIONS(scratch.text(), " rev=2 | 30"); // three threads of a million instructions
    CHECK(gate(100'000, 500'000, nullptr));
    CHECK(gate(100'000, 550'000, "FAILED: scopes;(started threads): steady-instructions"));
    CHECK(gate(110'000, 500'000, "FAILED: scopes;job: steady-instructions"));
}

TEST_CASE("check_scopes gates on counts from software") {
    const helpers::scratch_baseline scratch;
    const auto gate = [](std::uint64_t turns, pmc::outcome expected) {
        return passes_translated([=] {
            {
                PMC_SCOPE("work");
                support::known_loop(turns);
            }
            EXPECT(pmc::check_scopes("instructions +2%").outcome() == expected);
        });
    };
    CHECK(helpers::recording([&] { return gate(100'000, pmc::outcome::pass); }));
    CHECK(gate(100'000, pmc::outcome::pass));
    CHECK(gate(103'000, pmc::outcome::fail));
}

TEST_CASE("the times of translated scopes are marked, and not gated") {
    const helpers::scratch_baseline scratch;
    CHECK(helpers::recording([] {
        return passes_translated([] {
            { PMC_SCOPE("work"); }
            const pmc::verdict timed = pmc::check_scopes("task-clock +2%");
            EXPECT(timed.outcome() == pmc::outcome::unmeasured);
            EXPECT(timed.message().find("not the program's own") != std::string::npos);
            const pmc::profile seen = pmc::snapshot();
            EXPECT(pmc::render(seen, pmc::format::table).find("ran translated") !=
                   std::string::npos);
            EXPECT(pmc::render(seen, pmc::format::json).find("\"distorted\": true") !=
                   std::string::npos);
            for (const auto format :
                 {pmc::format::csv, pmc::format::prometheus, pmc::format::github,
                  pmc::format::bencher, pmc::format::pprof})
                EXPECT(pmc::render(seen, format).find("distorted") != std::string::npos);
        });
    }));
}

} // namespace software_scopes_test
#endif
