// What a sampler refuses, and how it says so.
#include "fixtures.hpp"

#include <sys/resource.h>

namespace limits_test {

using namespace support;
using pmc::detail::concat;

TEST_CASE("a period or rate past the kernel's limit is refused with the limit named") {
    const std::uint64_t most = pmc::detail::max_sample_rate();
    const std::string too_fast = pmc::sampler{concat({"faults/freq=", most + 1, "/"})}.error();
    CHECK(mentions(too_fast, concat({"perf_event_max_sample_rate allows ", most}).c_str()));
    CHECK(mentions(pmc::sampler{"cpu-clock/freq=99999999999/"}.error(), "max_sample_rate"));
    CHECK(mentions(pmc::sampler{"cpu-clock/period=9999/"}.error(), "10000 ns"));
    CHECK(mentions(pmc::sampler{"faults/period=9223372036854775808/"}.error(),
                   "9223372036854775807"));
}

TEST_CASE("a buffer past the kernel's limit is refused with the limit named") {
    SKIP_UNLESS(has_perf());
    pmc::sampler_options options;
    options.buffer_bytes = ~std::size_t{0};
    CHECK(mentions(pmc::sampler{each_fault, {}, options}.error(), "1 GiB"));
}

TEST_CASE("a buffer past the limit on locked memory is refused with the limit named") {
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    SKIP_UNLESS(has_perf() && geteuid() != 0 && locked.rlim_cur < 1 << 29 &&
                pmc::detail::paranoid_level() >= 0);
    pmc::sampler_options options;
    options.buffer_bytes = 1 << 30;
    CHECK(mentions(pmc::sampler{each_fault, {}, options}.error(), "perf_event_mlock_kb"));
}

TEST_CASE("the default buffer shrinks to what can be locked, and a chosen one does not") {
    SKIP_UNLESS(has_perf());
    const replaced_kernel restore;
    pmc::detail::kernel.map = [](int descriptor, std::size_t size, bool writable,
                                 pmc::detail::abi::user_page** page) noexcept {
        if (size > 3 * pmc::detail::page_size()) return -EPERM;
        return pmc::detail::linux_calls::map(descriptor, size, writable, page);
    };
    pmc::sampler sampler{each_fault};
    sample_faults(sampler, 10);
    CHECK(discard(sampler) >= 10);

    pmc::sampler_options options;
    options.buffer_bytes = 1 << 20;
    CHECK(mentions(pmc::sampler{each_fault, {}, options}.error(), "RLIMIT_MEMLOCK"));
}

TEST_CASE("an event that can be counted but not sampled says so") {
    SKIP_UNLESS(has_perf());
    const replaced_kernel restore;
    pmc::detail::kernel.open = [](const pmc::detail::abi::attributes& attributes, int thread,
                                  int cpu, int leader) noexcept {
        if (attributes.sample_period != 0) return -EOPNOTSUPP;
        return pmc::detail::linux_calls::open(attributes, thread, cpu, leader);
    };
    CHECK(mentions(pmc::sampler{each_fault}.error(), "cannot sample it"));
}

TEST_CASE("a sampler that was refused is safe to use, and has no counts") {
    const replaced_kernel restore;
    pmc::detail::kernel.open = [](const pmc::detail::abi::attributes&, int, int, int) noexcept {
        return -EPERM;
    };
    for (const char* events : {"{page-faults,task-clock}:S", "{page-faults", "", "wall-time"}) {
        pmc::sampler sampler{events};
        CHECK(sampler.error() != "");
        CHECK_FALSE(sampler.start());
        CHECK_FALSE(sampler.refresh(1));
        CHECK_FALSE(sampler.stop());
        CHECK(discard(sampler) == 0);
        CHECK(sampler.descriptor() == -1);
        CHECK(sampler.finished());
        CHECK(sampler.totals()["page-faults"].quality() == pmc::quality::unavailable);
    }
    CHECK(mentions(pmc::sampler{each_fault}.error(), "seccomp"));
}

} // namespace limits_test
