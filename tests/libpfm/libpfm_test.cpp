// Vendor names, with libpfm told that this is a Skylake.
#include "events/helpers.hpp"
#include "support/machine.hpp"

#include <pmc/adapters/libpfm.hpp>

namespace libpfm_test {

using namespace helpers;
namespace abi = pmc::detail::abi;

// libpfm reads its environment once, on first use. A build of it has only its own architecture's
// tables.
const bool forced = setenv("LIBPFM_FORCE_PMU", "skl", 1) == 0;

bool has_skylake_tables() {
    pfm_pmu_info_t pmu;
    return forced && pfm_initialize() == PFM_SUCCESS && describe_libpfm_pmu(PFM_PMU_INTEL_SKL, pmu);
}

TEST_CASE("vendor names in perf's spelling and in libpfm's") {
    SKIP_UNLESS(has_skylake_tables());
    const trees::machine tree{trees::intel};
    CHECK(code_of("mem_load_retired.l3_miss") == "4/20d1");
    CHECK(code_of("MEM-LOAD-RETIRED.L3-MISS") == "4/20d1");
    CHECK(code_of("INST_RETIRED:ANY_P") == "4/c0");
    CHECK(code_of("skl::INST_RETIRED : ANY_P") == "4/c0");
    CHECK(code_of("ld_blocks.store_forward:u") == "4/203");
    CHECK(code_of("frontend_retired.l2_miss") == "4/1c6/13");
    CHECK(code_of("cpu/mem_load_retired.l3_miss,cmask=1/") == "4/10020d1");
    CHECK(one("mem_load_retired.l3_miss/period=7/").period == 7);
    CHECK(one("INST_RETIRED:ANY_P").kind == event_kind::hardware);
    CHECK(one("INST_RETIRED:ANY_P").role == event_role::instructions);
    CHECK(code_of("cycles") == "0/0");
    CHECK(code_of("mem-loads") == "4/1cd/3");
}

TEST_CASE("no modifier of a vendor name is dropped") {
    SKIP_UNLESS(has_skylake_tables());
    const trees::machine tree{trees::intel};
    const u64 kernel_only = abi::exclude_user | abi::exclude_hv;
    CHECK(one("INST_RETIRED:ANY_P").flags == user_only);
    CHECK(one("INST_RETIRED:ANY_P:k").flags == kernel_only);
    CHECK(one("INST_RETIRED:ANY_P:u:k").flags == abi::exclude_hv);
    CHECK(one("INST_RETIRED:k:ANY_P").flags == kernel_only);
    CHECK(one("INST_RETIRED:ANY_P:u=0:k=1").flags == kernel_only);
    CHECK(one("{INST_RETIRED:ANY_P:u:c=1}:k").flags == abi::exclude_hv);
    CHECK(one("INST_RETIRED:ANY_P:mg").flags == (user_only | abi::exclude_host));
    CHECK(one("INST_RETIRED:ANY_P:u=0").kind == event_kind::invalid);
    CHECK(one("mem_load_retired.l3_miss:kpp").flags == (kernel_only | abi::precise_ip(2)));
    // e is "edge" to libpfm and "exclusive" to perf.
    CHECK(code_of("INST_RETIRED:ANY_P:c=1:e:D") == "4/10400c0");
    CHECK(one("INST_RETIRED:ANY_P:c=1:e:D").flags == (user_only | abi::pinned));
    CHECK(code_of("inst_retired.any_p:e") == "4/c0");
    CHECK(one("inst_retired.any_p:e").flags == (user_only | abi::exclusive));
}

TEST_CASE("a wrong vendor name gets the nearest right one") {
    SKIP_UNLESS(has_skylake_tables());
    const trees::machine tree{trees::intel};
    const char* const messages[][2] = {
        {"mem_load_retired.l3_mis", "did you mean 'MEM_LOAD_RETIRED.L3_MISS'?"},
        {"mem_laod_retired.l3_miss", "did you mean 'MEM_LOAD_RETIRED.L3_MISS'?"},
        {"mem_load_retired", "unit mask"},
        {"qqqqqqqq", "neither sysfs nor libpfm"},
    };
    for (const auto& [text, part] : messages) {
        errno = EDOM;
        const event_list list = parse_events(text);
        CHECK(errno == EDOM);
        CHECK_MESSAGE(list.events[0].error.find(part) != std::string::npos, list.events[0].error);
    }
}

TEST_CASE("on a hybrid CPU a vendor name counts on its own core type only") {
    SKIP_UNLESS(has_skylake_tables());
    const trees::machine tree{trees::hybrid};
    CHECK(code_of("mem_load_retired.l3_miss") == "4/20d1");
    CHECK(one("cpu_atom/mem_load_retired.l3_miss/").kind == event_kind::invalid);
}

} // namespace libpfm_test
