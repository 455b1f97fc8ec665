// The real rdpmc instruction against scripted user pages.
#include "helpers.hpp"

namespace user_page_test {
using namespace helpers;
using support::page_clock;

/// A group and an event_set of the same events, which must always agree.
class both {
public:
    struct reading {
        pmc::group<pmc::instructions, pmc::cycles>::reading of_group;
        pmc::reading of_set;
    };

    [[nodiscard]] reading read() const { return {group_.read(), set_.read()}; }

    [[nodiscard]] std::vector<pmc::count> instructions_since(const reading& start) const {
        const reading end = read();
        return {(end.of_group - start.of_group).get<pmc::instructions>(),
                (end.of_set - start.of_set)["instructions"]};
    }

    void check_since(const reading& start, u64 instructions, source from) const {
        for (const pmc::count& count : instructions_since(start)) {
            CHECK(exact_value(count) == instructions);
            CHECK(count.source() == from);
        }
    }

private:
    pmc::group<pmc::instructions, pmc::cycles> group_;
    pmc::event_set set_{"instructions,cycles"};
};

TEST_CASE("each member is read from its own register, with no read()") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    const pmc::group<pmc::cycles, pmc::raw<0x1a8>, pmc::instructions> group;
    kernel.reads = kernel.register_reads = 0;
    const auto counts = counts_over(group, [&] { kernel.work(1000); });
    CHECK(exact_value(counts.get<pmc::instructions>()) == 1000);
    CHECK(exact_value(counts.get<pmc::cycles>()) == 2000);
    CHECK(exact_value(counts.get<pmc::raw<0x1a8>>()) == 0x1a9 * 1000);
    CHECK(counts.get<pmc::cycles>().source() == source::user_page);
    CHECK(kernel.reads == 0);
    CHECK(kernel.register_reads == 6);
    support::exercised("user-page (scripted rdpmc)");
}

TEST_CASE("registers of 32, 48 and 64 bits are sign-extended, and may wrap") {
    for (const unsigned width : {32U, 48U, 64U}) {
        CAPTURE(width);
        scripted_machine kernel;
        SKIP_UNLESS(kernel.user_access);
        kernel.width = width;
        const both counters;
        const auto reload_all = [&](u64 distance) {
            for (std::size_t page = 0; page < 4; ++page)
                kernel.reload(kernel.mapped(page), distance);
        };
        const both::reading first = counters.read();
        kernel.work(100);
        reload_all(50);
        const both::reading before_wrap = counters.read();
        kernel.work(80);
        counters.check_since(before_wrap, 80, source::user_page);

        const u64 period = (u64{1} << (std::min(width, 60U) - 2)) - 1;
        for (int overflow = 0; overflow < 5; ++overflow) {
            reload_all(period);
            kernel.work(period);
        }
        counters.check_since(first, 180 + 5 * period, source::user_page);
    }
}

TEST_CASE("an interval is scaled by its own times, whichever clock the page has") {
    for (const page_clock clock : {page_clock::full, page_clock::narrow, page_clock::none}) {
        CAPTURE(static_cast<int>(clock));
        scripted_machine kernel;
        SKIP_UNLESS(kernel.user_access);
        kernel.clock = clock;
        const both counters;
        const auto run = [&](u64 seconds) {
            kernel.pass_seconds(seconds);
            kernel.work(seconds);
        };
        // The first round straddles the first rotation: the page's two times are equal, and stale.
        for (const u64 seconds_out : {300'000U, 900'000U}) {
            kernel.reschedule();
            run(500'000);
            kernel.reads = 0;
            const both::reading start = counters.read();
            run(100'000);
            kernel.hold_counters(kernel.counters);
            run(seconds_out);
            kernel.hold_counters(0);
            run(200'000);
            for (const pmc::count& count : counters.instructions_since(start)) {
                CHECK(count.quality() == quality::scaled);
                CHECK(count.source() == source::user_page);
                CHECK(count.raw() == 300'000);
                CHECK(relative_error(value_of(count), 300'000 + seconds_out) < 0.001);
            }
            CHECK((kernel.reads == 0) == (clock != page_clock::none));
        }
        const both::reading later = counters.read();
        kernel.work(7);
        kernel.reschedule();
        counters.check_since(later, 7, source::user_page);
    }
}

TEST_CASE("running time advances while the page stands still") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    const both counters;
    // A real preemption does not change a scripted page, so it may spoil a try.
    const u64 wrong_counts = least_of_five([&] {
        sleep_microseconds(5000); // a scripted group runs on while its thread sleeps
        const u64 earliest = nanoseconds_on(CLOCK_MONOTONIC_RAW);
        const both::reading start = counters.read();
        kernel.work(1);
        sleep_microseconds(2000);
        kernel.hold_counters(kernel.counters);
        kernel.hold_counters(0);
        u64 wrong = 0;
        for (const pmc::count& count : counters.instructions_since(start)) {
            const u64 longest = nanoseconds_on(CLOCK_MONOTONIC_RAW) - earliest + 1'000'000;
            if (data_of(count).running < 1'000'000 || data_of(count).running > longest) ++wrong;
        }
        return wrong;
    });
    CHECK(wrong_counts == 0);
}

TEST_CASE("index 0 falls back to read(), and the page serves again afterwards") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    const both counters;
    const both::reading start = counters.read();
    kernel.work(10);

    SUBCASE("user access is withdrawn") {
        kernel.user_access = false;
        kernel.reschedule();
        kernel.work(5);
        kernel.register_reads = 0;
        counters.check_since(start, 15, source::read);
        CHECK(kernel.register_reads == 0);
        kernel.user_access = true;
    }
    SUBCASE("the group is off the PMU") {
        kernel.hold_counters(kernel.counters);
        const both::reading off = counters.read();
        kernel.work(5);
        for (const pmc::count& count : counters.instructions_since(off)) {
            CHECK(count.quality() == quality::not_counted);
            CHECK(!count.value());
        }
        for (const pmc::count& count : counters.instructions_since(start)) {
            CHECK(count.quality() == quality::scaled);
            CHECK(count.raw() == 10);
        }
    }
    kernel.hold_counters(0);
    const both::reading again = counters.read();
    kernel.work(3);
    counters.check_since(again, 3, source::user_page);
}

TEST_CASE("a page that is being written is not believed") {
    scripted_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    const both counters;
    const both::reading start = counters.read();
    kernel.work(10);
    for (const std::size_t member : {1U, 3U}) {
        ++kernel.mapped(member).page->lock;
        kernel.mapped(member).page->offset = 12345;
    }
    counters.check_since(start, 10, source::read);
}

TEST_CASE("without a usable page, read() counts and no register is touched") {
    scripted_machine kernel;
    SUBCASE("no user access") { kernel.user_access = false; }
    SUBCASE("mmap is refused") { kernel.map_error = EPERM; }
    const both counters;
    const both::reading start = counters.read();
    kernel.work(42);
    counters.check_since(start, 42, source::read);
    CHECK(kernel.register_reads == 0);
    CHECK(kernel.events[0].page == nullptr);
}

} // namespace user_page_test
