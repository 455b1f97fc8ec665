// PMC_SAMPLE beside exact instruction counts, on the emulated PMU.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/sampler.hpp>

#include <random>

namespace sampled_test {
using namespace support;

struct sampling {
    explicit sampling(const char* event) { set(event); }
    ~sampling() { set(""); }

    static void set(const char* event) {
        pmc::options options;
        options.sample = event;
        pmc::configure(options);
    }
};

[[gnu::noinline]] void nested_loops() {
    PMC_SCOPE("parent");
    known_loop(1000);
    PMC_SCOPE("child");
    known_loop(3000);
}

[[gnu::noinline]] void early() { known_loop(50'000'000); }
[[gnu::noinline]] void late() { known_loop(150'000'000); }

double share_of(const pmc::detail::path_row& row, const char* function) {
    for (const pmc::detail::function_samples& found : row.functions)
        if (found.name == function)
            return static_cast<double>(found.samples) /
                   static_cast<double>(samples_in(row.functions));
    return 0;
}

TEST_CASE("every call's instructions stay exact while it is sampled") {
    SKIP_UNLESS(has_emulated_pmu());
    for (const char* event : {"cycles/period=30011/", "cpu-clock/period=50021/"})
        for (const char* read : {"", "syscall"}) {
            CAPTURE(std::string{event});
            CAPTURE(std::string{read});
            const sampling on{event};
            count_scopes("instructions,page-faults", read);
            // Turns of one length could resonate with the period, and starve a scope of samples.
            // So a pause of up to a whole period follows each.
            std::minstd_rand random{1};
            for (int turn = 0; turn < 1000; ++turn) {
                nested_loops();
                known_loop(1 + random() % 15'000);
            }
            const pmc::profile seen = pmc::snapshot();
            const auto& child = tally_of(seen, {"parent", "child"}, "instructions").values;
            const auto& parent = tally_of(seen, {"parent"}, "instructions").values;
            CHECK(child.min >= 6000 - 4 - interrupts_in(0));
            CHECK(child.max <= 6000 + 4 + interrupts_in(6000));
            CHECK(parent.min >= 8000 - 8 - interrupts_in(0));
            CHECK(parent.max <= 8000 + 8 + interrupts_in(8000));
            CHECK(samples_in(row_of(seen, {"parent", "child"}).functions) > 160);
            CHECK(samples_in(row_of(seen, {"parent"}).functions) > 40); // of 100 or more
        }
}

TEST_CASE("CPU time stands in for the samples of cycles that a long call loses") {
    SKIP_UNLESS(has_emulated_pmu());
    // An interrupt is cheaper once the buffer is full, which at a shorter period bends the ratio.
    const sampling on{"cycles/period=50021/"};
    count_scopes("instructions");
    {
        PMC_SCOPE("long");
        early();
        late();
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).sampling.estimated > 1000);
    CHECK(share_of(row_of(seen, {"long"}), "sampled_test::late()") ==
          doctest::Approx(0.75).epsilon(0.02));
}

} // namespace sampled_test
