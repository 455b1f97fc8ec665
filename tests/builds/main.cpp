// Uses scopes, groups, measure and reports. It must work however it is built.
//   main counts|no-scopes|no-perf        what this build is expected to do
#include <pmc/check.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include "parts.hpp"

#include <cstdio>

namespace {

constexpr std::size_t touches = 16;
constexpr std::size_t stride = std::size_t{4} << 20; // beyond a huge page
int failures = 0;

void expect(bool holds, const char* what) {
    if (holds) return;
    std::printf("wrong: %s\n", what);
    ++failures;
}

void take_page_faults() {
    void* memory = ::operator new(touches* stride); // too large to come from the heap
    for (std::size_t at = 0; at < touches; ++at)
        static_cast<volatile char*>(memory)[at * stride + stride / 2] = 1;
    ::operator delete(memory);
}

void expect_faults(const pmc::count& faults, bool has_perf, const char* what) {
    const std::uint64_t value = faults.value().value_or(0);
    std::printf("%s: %u %s\n", what, static_cast<unsigned>(value), faults.reason().c_str());
    if (has_perf)
        expect(value >= touches && value < 8 * touches, what);
    else
        expect(!faults.value() && !faults.reason().empty(), what);
}

} // namespace

int main(int count, char** arguments) {
    const std::string_view mode = count > 1 ? arguments[1] : "counts";
    const bool has_perf = mode != "no-perf";
    const bool has_scopes = mode == "counts";

    const pmc::group<pmc::page_faults, pmc::instructions> group;
    const auto before = group.read();
    take_page_faults();
    expect_faults((group.read() - before).get<pmc::page_faults>(), has_perf, "group");

    const pmc::event_set set{"page-faults"};
    const auto start = set.read();
    take_page_faults();
    expect_faults((set.read() - start)["page-faults"], has_perf, "event_set");

    const auto work = [] { take_page_faults(); };
    expect_faults(pmc::measure("page-faults", work)["page-faults"], has_perf, "measure");
    expect(pmc::check("page-faults == 0", work).outcome() ==
               (has_perf ? pmc::outcome::fail : pmc::outcome::unmeasured),
           "check");

    {
        const pmc::scope named{std::string{"outer"}};
        in_scopes(take_page_faults);
    }
    const pmc::scope_counts inner = pmc::snapshot().at({"outer", "in_scopes", "inner"});
    expect(inner.calls == (has_scopes ? 1 : 0), "the scope's calls");
    expect_faults(inner.total["page-faults"], has_scopes, "scope");
    expect(report_mentions("\"format\""), "the report's format");
    expect(report_mentions("\"inner\"") == has_scopes, "the report's scopes");
    expect(!pmc::diagnose().empty(), "diagnose");
    expect(sampler_starts_or_explains(), "sampler");
    return failures;
}
