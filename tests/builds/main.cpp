// Uses scopes, groups, measure, reports and the sampler. It must work however it is built.
//   main counts|no-scopes|no-perf        what this build is expected to do
//   main any-counts                      under Valgrind, whose own work is counted too
#include <pmc/check.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include "scopes_only.hpp"

#include <cstdio>

namespace {

constexpr std::size_t touches = 16;
constexpr std::size_t stride = std::size_t{4} << 20; // beyond a huge page
std::uint64_t most_faults = 8 * touches;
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
        expect(value >= touches && value < most_faults, what);
    else
        expect(!faults.value() && !faults.reason().empty(), what);
}

bool report_mentions(const char* text) {
    return pmc::render(pmc::snapshot(), pmc::format::json).find(text) != std::string::npos;
}

void expect_instructions([[maybe_unused]] bool can_count) {
#if defined(__x86_64__)
    const pmc::count counted = pmc::measure(
        "instructions", [] { __asm__ volatile(".rept 1000\nnop\n.endr"); })["instructions"];
    const std::uint64_t value = counted.value().value_or(0);
    std::printf("instructions: %u %s\n", static_cast<unsigned>(value), counted.reason().c_str());
    expect(!can_count || (value >= 1000 && value < 1020), "instructions");
#endif
}

} // namespace

int main(int count, char** arguments) {
    const std::string_view mode = count > 1 ? arguments[1] : "counts";
    const bool has_perf = mode != "no-perf";
    const bool has_scopes = has_perf && mode != "no-scopes";
    if (mode == "any-counts") most_faults = UINT64_MAX;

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
    expect_instructions(has_perf && mode != "any-counts");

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

    pmc::sampler sampler{"task-clock"};
    expect(sampler.start() == sampler.error().empty(), "the sampler starts or says why not");
    return failures;
}
