// Calls that do not end where, or in the order, they began.
#include "helpers.hpp"

#include <sys/time.h>
#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <future>

namespace control_flow_test {
using namespace support;

void check_later_scopes_are_right() {
    touch_in_scope("later", 10);
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"later"}).calls == 1);
    CHECK(has_faults(seen, {"later"}, 10));
}

TEST_CASE("an exception ends its calls as usual") {
    count_scopes(usual_events);
    CHECK_THROWS([] {
        PMC_SCOPE("outer");
        PMC_SCOPE("inner");
        throw std::exception{};
    }());
    CHECK(pmc::snapshot().at({"outer", "inner"}).calls == 1);
    check_later_scopes_are_right();
}

std::jmp_buf target;

[[gnu::noinline]] void jump_out() {
    PMC_SCOPE("left");
    std::longjmp(target, 1);
}

TEST_CASE("a call that longjmp leaves is dropped") {
    count_scopes(usual_events);
    {
        PMC_SCOPE("outer");
        for (volatile int turn = 0; turn < 3; turn = turn + 1)
            if (setjmp(target) == 0) jump_out();
        PMC_SCOPE("sibling");
    }
    if (setjmp(target) == 0) jump_out();
    { PMC_SCOPE("next"); }
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"outer"}).calls == 1);
    CHECK(seen.at({"outer", "left"}).calls == 0);
    CHECK(seen.at({"outer", "left"}).dropped == 3);
    CHECK(seen.at({"outer", "sibling"}).calls == 1);
    CHECK(seen.at({"left"}).dropped == 1);
    CHECK(seen.at({"next"}).calls == 1);
    check_later_scopes_are_right();
}

[[gnu::noinline]] void handle_request(bool fails) {
    PMC_SCOPE("request");
    PMC_SCOPE("parse");
    if (fails) std::longjmp(target, 1);
}

TEST_CASE("longjmp may leave several scopes of one function") {
    count_scopes(usual_events);
    for (volatile int turn = 0; turn < 100; turn = turn + 1)
        if (setjmp(target) == 0) handle_request(turn % 2 == 0);
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 2);
    CHECK(seen.at({"request", "parse"}).calls == 50);
    CHECK(seen.at({"request", "parse"}).dropped == 50);
}

[[gnu::noinline]] void with_a_larger_frame() {
    char room[200];
    pmc::keep(room);
    PMC_SCOPE("larger");
}

TEST_CASE("another function at the depth that longjmp left is not taken for its child") {
    SKIP_UNLESS(std::string_view{pmc::detail::architecture} == "x86_64");
    count_scopes(usual_events);
    if (setjmp(target) == 0) jump_out();
    with_a_larger_frame();
    CHECK(pmc::snapshot().at({"larger"}).calls == 1);
}

TEST_CASE("a fiber whose stack is above its thread's leaves the thread's scopes open") {
    SKIP_UNLESS(!is_sanitized);
    count_scopes(usual_events);
    char above[1 << 16]; // the main thread's stack is the highest
    std::thread{[&] {
        ucontext_t thread;
        ucontext_t fiber;
        getcontext(&fiber);
        fiber.uc_stack = {above, 0, sizeof above};
        fiber.uc_link = &thread;
        makecontext(
            &fiber, [] { PMC_SCOPE("fiber"); }, 0);
        PMC_SCOPE("scheduler");
        swapcontext(&thread, &fiber);
    }}.join();
    CHECK(pmc::snapshot().at({"scheduler"}).calls == 1);
    CHECK(pmc::snapshot().at({"scheduler", "fiber"}).calls == 1);
}

TEST_CASE("a guard on the heap may outlive the function that made it") {
    count_scopes(usual_events);
    auto guard = std::make_unique<pmc::scope>("held");
    for (int turn = 0; turn < 3; ++turn) PMC_SCOPE("child");
    guard.reset();
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"held"}).calls == 1);
    CHECK(seen.at({"held", "child"}).calls == 3);
}

TEST_CASE("a call that outlives the one around it is dropped") {
    count_scopes(usual_events);
    auto first = std::make_unique<pmc::scope>("first");
    auto second = std::make_unique<pmc::scope>("second");
    first.reset();
    second.reset();
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"first"}).calls == 1);
    CHECK(seen.at({"first", "second"}).calls == 0);
    CHECK(seen.at({"first", "second"}).dropped == 1);
    check_later_scopes_are_right();
}

TEST_CASE("a call that ends on another thread is dropped once") {
    count_scopes(usual_events);
    std::unique_ptr<pmc::scope> guard;
    for (const bool has_scopes : {false, true}) {
        guard = std::make_unique<pmc::scope>("moved");
        std::thread{[&] {
            if (has_scopes) touch_in_scope("other", 1);
            guard.reset();
        }}.join();
    }
    std::thread{[&] { guard = std::make_unique<pmc::scope>("moved"); }}.join();
    guard.reset();
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"moved"}).calls == 0);
    CHECK(seen.at({"moved"}).dropped == 3);
    check_later_scopes_are_right();
}

volatile std::sig_atomic_t signals = 0;
sigjmp_buf out_of_handler;

void interrupt_often(void (*handler)(int), int flags = 0) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = flags;
    sigaction(SIGALRM, &action, nullptr);
    const suseconds_t period = handler == SIG_IGN ? 0 : is_fast ? 100 : 500;
    const itimerval timer{{0, period}, {0, period}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

std::uint64_t calls_named(const pmc::profile& seen, std::string_view name) {
    std::uint64_t calls = 0;
    for (const auto& row : data_of(seen).rows) calls += row.name == name ? row.calls : 0;
    return calls;
}

TEST_CASE("a scope in a signal handler is counted or reported, and disturbs no other") {
    count_scopes(usual_events);
    for (const int flags : {0, int{SA_ONSTACK}})
        CHECK(passes_in_child([=] {
            char room[1 << 17]; // above the calls that it interrupts
            const stack_t stack{room, 0, sizeof room};
            EXPECT(flags == 0 || sigaltstack(&stack, nullptr) == 0);
            const auto on_signal = [](int) {
                PMC_SCOPE("handler");
                signals = signals + 1;
            };
            interrupt_often(on_signal, flags);
            while (signals < 3)
                std::free(std::malloc(5000)); // the thread's first scope is a handler's
            std::uint64_t made = 0;
            for (; signals < (is_fast ? 2000 : 100); ++made) {
                PMC_SCOPE("outer");
                PMC_SCOPE("inner");
            }
            interrupt_often(SIG_IGN);
            const pmc::profile seen = pmc::snapshot();
            EXPECT(seen.at({"outer"}).calls == made && seen.at({"outer", "inner"}).calls == made);
            EXPECT(calls_named(seen, "handler") + data_of(seen).unrecorded.reentrant ==
                   static_cast<std::uint64_t>(signals));
        }));
}

[[gnu::noinline]] void call_to_interrupt() { PMC_SCOPE("interrupted"); }

TEST_CASE("a handler that leaves by siglongjmp, even from inside pmc, leaves later scopes right") {
    SKIP_UNLESS(!is_sanitized);
    count_scopes(usual_events);
    CHECK(passes_in_child([] {
        static const long memory_before = resident_kib();
        if (sigsetjmp(out_of_handler, 1) == 0)
            interrupt_often([](int) {
                signals = signals + 1;
                if (signals == (is_fast ? 200 : 20)) interrupt_often(SIG_IGN);
                siglongjmp(out_of_handler, 1);
            });
        while (signals < (is_fast ? 200 : 20)) call_to_interrupt();
        call_to_interrupt();
        touch_in_scope("later", 10);
        EXPECT(resident_kib() < memory_before + 4096); // the recorders left behind do not pile up
        const pmc::profile seen = pmc::snapshot();
        EXPECT(has_faults(seen, {"later"}, 10) && row_of(seen, {"interrupted"}).threads == 1);
    }));
}

} // namespace control_flow_test
