// Each way of losing a call gives that cause, and no other.
#include "helpers.hpp"

#include "support/traps.hpp"

#include <pmc/detail/os/clock.hpp>

#include <sys/prctl.h>

#include <csetjmp>

namespace dropped_calls_test {
using namespace support;
using pmc::detail::drop_cause;

/// Whether the path has this many dropped calls, all for this cause, and both reports say so.
bool were_dropped(path names, drop_cause cause, std::uint64_t calls = 1) {
    const pmc::profile seen = pmc::snapshot();
    const auto index = static_cast<std::size_t>(cause);
    const auto& text = pmc::detail::drop_cause_texts[index];
    const auto& row = row_of(seen, names);
    std::string table = pmc::render(seen, pmc::format::table);
    for (std::size_t at = 0; (at = table.find("\n  ")) != table.npos;) table.replace(at, 3, " ");
    return row.dropped == calls && row.dropped_by_cause[index] == calls &&
           mentions(table, text.phrase) &&
           mentions(pmc::render(seen, pmc::format::json),
                    '"' + std::string{text.key} + "\": " + std::to_string(calls));
}

TEST_CASE("a call that ends on another thread") {
    count_scopes(usual_events);
    auto guard = std::make_unique<pmc::scope>("call");
    std::thread{[&] { guard.reset(); }}.join();
    CHECK(were_dropped({"call"}, drop_cause::other_thread));
}

TEST_CASE("a call whose thread ends first") {
    count_scopes(usual_events);
    std::optional<pmc::scope> guard;
    std::thread{[&] { guard.emplace("call"); }}.join();
    guard.reset();
    CHECK(were_dropped({"call"}, drop_cause::thread_ended));
}

TEST_CASE("a call that the one around it does not wait for") {
    count_scopes(usual_events);
    std::unique_ptr<pmc::scope> guard;
    {
        PMC_SCOPE("outer");
        guard = std::make_unique<pmc::scope>("call");
    }
    guard.reset();
    CHECK(were_dropped({"outer", "call"}, drop_cause::out_of_order));
}

std::jmp_buf target;

[[gnu::noinline]] void jump_out() {
    PMC_SCOPE("call");
    std::longjmp(target, 1);
}

TEST_CASE("a call that longjmp leaves") {
    count_scopes(usual_events);
    if (setjmp(target) == 0) jump_out();
    { PMC_SCOPE("next"); }
    CHECK(were_dropped({"call"}, drop_cause::abandoned));
}

TEST_CASE("a call that is open on another thread during reset()") {
    count_scopes(usual_events);
    {
        PMC_SCOPE("call");
        std::thread{pmc::reset}.join();
    }
    CHECK(were_dropped({"call"}, drop_cause::reset));
}

TEST_CASE("a call during which the program closes every descriptor") {
    SKIP_UNLESS(has_perf());
    count_scopes(usual_events);
    CHECK(passes_in_child([] {
        {
            PMC_SCOPE("call");
            for (int descriptor = 3; descriptor < 2048; ++descriptor) close(descriptor);
            make_ring_read();
        }
        EXPECT(were_dropped({"call"}, drop_cause::descriptors_closed));
    }));
}

/// What a compiler makes of a coroutine with a scope across co_await, so that C++17 can test it.
/// Each resume() begins or ends the call.
template <int Function>
class coroutine {
public:
    [[gnu::noinline]] void resume() {
        if (guard_)
            guard_.reset();
        else
            guard_.emplace(Function == 0 ? PMC_DETAIL_SITE("request", PMC_DETAIL_NAMED_BY_TEXT, 1)
                                         : PMC_DETAIL_SITE("other", PMC_DETAIL_NAMED_BY_TEXT, 1),
                           pmc::detail::frame_address{PMC_DETAIL_FRAME()});
        pmc::keep(this); // no tail call
    }

private:
    std::optional<pmc::scope> guard_;
};

TEST_CASE("a coroutine's call, while another coroutine runs") {
    count_scopes(usual_events);
    static coroutine<0> request; // a coroutine's frame is on no stack
    static coroutine<1> other;
    for (int turn = 0; turn < 3; ++turn) {
        request.resume();
        other.resume();
        other.resume();
        request.resume();
    }
    CHECK(were_dropped({"request"}, drop_cause::suspended, 3));
    CHECK(pmc::snapshot().at({"request"}).calls == 0);
    CHECK(pmc::snapshot().at({"other"}).calls == 3);
}

TEST_CASE("a coroutine's call, while the same function runs for another") {
    count_scopes(usual_events);
    static coroutine<0> requests[3];
    for (int turn = 0; turn < 2; ++turn)
        for (auto& request : requests) request.resume();
    CHECK(were_dropped({"request"}, drop_cause::suspended, 3));
    CHECK(pmc::snapshot().at({"request"}).calls == 0);
}

#if defined(__x86_64__)
std::uint64_t tsc_at_reset = 0;

std::uint64_t read_real_tsc() {
    prctl(PR_SET_TSC, PR_TSC_ENABLE, 0UL, 0UL, 0UL);
    const std::uint64_t ticks = __builtin_ia32_rdtsc();
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0UL, 0UL, 0UL);
    return ticks;
}

void emulate_rdtsc(int /*signal*/, siginfo_t* /*info*/, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
    EXPECT(code[0] == 0x0f);
    const std::uint64_t ticks = read_real_tsc() - tsc_at_reset;
    registers[REG_RAX] = static_cast<greg_t>(ticks & 0xffff'ffff);
    registers[REG_RDX] = static_cast<greg_t>(ticks >> 32);
    registers[REG_RIP] += code[1] == 0x31 ? 2 : 3; // or rdtscp
}

TEST_CASE("a call during which a suspend resets the TSC") {
    SKIP_UNLESS(!is_sanitized && pmc::detail::wall_clock{}.nanoseconds(1000) != 1000);
    for (const char* events : {"wall-time", usual_events}) {
        count_scopes(events);
        CHECK(passes_in_child([] {
            { PMC_SCOPE("first"); }
            traps::handle(SIGSEGV, emulate_rdtsc);
            read_real_tsc();
            for (int turn = 0; turn < 10; ++turn) {
                PMC_SCOPE("outer");
                PMC_SCOPE("call");
                if (turn == 5) tsc_at_reset = read_real_tsc();
                usleep(100);
            }
            const pmc::profile seen = pmc::snapshot();
            for (const pmc::counts& total :
                 {seen.at({"outer"}).total, seen.at({"outer", "call"}).total}) {
                EXPECT(value_of(total["wall-time"]) > 450'000);
                EXPECT(value_of(total["wall-time"]) < 300'000'000'000);
                EXPECT(value_of(total["task-clock"]) < 300'000'000'000);
            }
            EXPECT(seen.at({"outer"}).calls == 9 && seen.at({"outer", "call"}).calls == 9);
            EXPECT(row_of(seen, {"outer"}).dropped == 1);
            EXPECT(row_of(seen, {"outer", "call"})
                       .dropped_by_cause.at(static_cast<std::size_t>(drop_cause::clock_reset)) ==
                   1);
        }));
    }
}
#endif

} // namespace dropped_calls_test
