// Events that depend on what sysfs says.
#include "helpers.hpp"

namespace machines_test {

using namespace helpers;

TEST_CASE("AMD: a field is split over two bit ranges") {
    const trees::machine tree{trees::amd};
    CHECK(code_of("cpu/event=0x1c2/") == "4/1000000c2");
    CHECK(code_of("cpu/event=0xfff,umask=255,edge/") == "4/f0004ffff");
    CHECK(code_of("cpu/event=0x1000/").find("too large a value for 'event'") == 0);
    CHECK(parse_events("cycles").core_types.empty());
}

TEST_CASE("Intel: terms and aliases") {
    const trees::machine tree{trees::intel};
    CHECK(code_of("mem-loads") == "4/1cd/3");
    CHECK(code_of("cpu/mem-loads,ldlat=28/") == "4/1cd/1c");
    CHECK(code_of("cpu/ldlat=28,mem_loads/") == "4/1cd/1c");
    CHECK(code_of("mem-loads/ldlat=28/") == "4/1cd/1c");
    CHECK(code_of("cpu/ref-cycles/") == "4/300");
    CHECK(code_of("cpu/LLC-loads/") == "3/2");
    CHECK(code_of("cpu/config=0x3c,umask=1,config1=2/") == "4/13c/2");
    CHECK(one("cpu/event=1,config2=5,config3=6/").encodings[0].config3 == 6);
    CHECK(outline("cpu/event=1,name='a,b/{c}'/,cs") == "a,b/{c} cs");
    for (const char* wrong :
         {"cpu//", "cpu/event=1,event=2/", "cpu/event=/", "cpu/event=1,name=/", "cpu/cycles,inv/",
          "cpu/mem-loads,instructions/", "cpu/../", "power/energy-pkg.scale/", "cpu/cs/",
          "msr/cycles/", "msr/cpu_thermal_margin/"})
        CHECK_MESSAGE(one(wrong).kind == event_kind::invalid, std::string{wrong});
}

TEST_CASE("msr events count a thread, power and uncore events a CPU") {
    const trees::machine tree{trees::intel};
    CHECK(one("msr/pperf/").kind == event_kind::other);
    CHECK(code_of("aperf") == "9/1");
    const event energy = one("power/energy-pkg/");
    CHECK(energy.kind == event_kind::system_wide);
    CHECK(energy.unit == "Joules");
    CHECK(energy.scale * 4294967296.0 == doctest::Approx(1).epsilon(1e-14));
    CHECK(read_scale("6.103515625E-5") * 16384 == doctest::Approx(1).epsilon(1e-14));
    CHECK(read_scale("1e+3") == 1000);
    CHECK(read_scale("1,5") == 0);
}

TEST_CASE("a pattern makes an event for each match, each with a name of its own") {
    const trees::machine tree{trees::intel};
    const std::string both = "uncore_imc_0/cas_count_read/ uncore_imc_1/cas_count_read/";
    for (const char* text : {"imc/cas_count_read/", "*imc*/cas_count_read/", "cas_count_read"})
        CHECK(outline(text) == both);
    CHECK(outline("{imc/event=1,name=a/,imc/event=2/}") ==
          "uncore_imc_0/a/{0 uncore_imc_1/a/{1 uncore_imc_0/event=2/{0 uncore_imc_1/event=2/{1");
    CHECK(outline("syscalls:*_?????:k") == "syscalls:sys_enter_futex:k syscalls:sys_enter_write:k");
    CHECK(outline("syscalls:enable") == "!syscalls:enable");
}

TEST_CASE("breakpoints") {
    const trees::machine tree{""};
    const event_list list = parse_events("mem:0x1000/8:w:k,mem:4096,mem:0x20:x,mem:1:wx,mem:1/9");
    const encoding& first = list.events[0].encodings[0];
    CHECK(first.type == 5);
    CHECK(first.config1 == 0x1000);
    CHECK(first.config2 == 8);
    CHECK(first.breakpoint_type == 2);
    CHECK(list.events[0].flags == one("cycles:k").flags);
    CHECK(list.events[1].encodings[0].breakpoint_type == 3);
    CHECK(list.events[1].encodings[0].config2 == 4);
    CHECK(list.events[2].encodings[0].config2 == sizeof(long));
    CHECK(list.events[3].kind == event_kind::invalid);
    CHECK(list.events[4].kind == event_kind::invalid);
}

TEST_CASE("Arm: aliases, flags in config1 and parameters") {
    const trees::machine tree{trees::arm};
    CHECK(parse_events("cycles").core_types.empty());
    CHECK(code_of("L1D_CACHE_REFILL") == "8/3");
    CHECK(code_of("armv8_pmuv3/cycles,long/") == "0/0/1");
    CHECK(one("inst_retired").role == event_role::instructions);
    CHECK(one("r11").role == event_role::cycles);
    CHECK(code_of("cpu/event=0x11/").find("did you mean 'armv8_pmuv3_0'?") != std::string::npos);
    CHECK(code_of("hv_gpci/dtbp_ptitc,phys_processor_idx=2/") == "12/200000010");
    CHECK(code_of("hv_gpci/dtbp_ptitc/").find("needs a value for 'phys_processor_idx'") !=
          std::string::npos);
}

TEST_CASE("Intel hybrid: an encoding for each core type") {
    const trees::machine tree{trees::hybrid};
    const std::vector<u32> types = parse_events("cs").core_types;
    CHECK(std::vector<u32>{types.begin(), types.end()} == std::vector<u32>{4, 10});
    CHECK(code_of("instructions") == "0/400000001 0/a00000001");
    CHECK(code_of("mem-stores") == "4/2cd 10/6d0");
    CHECK(code_of("faults") == "1/2");
    CHECK(code_of("cpu_atom/cycles/") == "0/a00000000");
    CHECK(one("cpu_atom/cycles/").encoded == 2);
    CHECK(one("cpu_core/event=1/").encoded == 1);
}

TEST_CASE("big.LITTLE: an encoding for each core type that has the event") {
    const trees::machine tree{trees::big_little};
    CHECK(code_of("cycles") == "0/800000000 0/900000000");
    CHECK(code_of("r11") == "8/11 9/11");
    CHECK(code_of("l1d_cache_refill") == "8/3 9/3");
    CHECK(code_of("l3d_cache") == "8/2b");
}

TEST_CASE("slots leads the top-down fractions, however they are asked for") {
    const trees::machine tree{trees::hybrid};
    CHECK(outline("cs,topdown") ==
          "cs slots{0 topdown-retiring{0 topdown-bad-spec{0 topdown-fe-bound{0 topdown-be-bound{0");
    CHECK(outline("topdown-retiring,cs,topdown-mem-bound,slots") ==
          "slots{0 topdown-retiring{0 cs topdown-mem-bound{0");
    CHECK(outline("{instructions,r400,r8000}") == "r400{0 instructions{0 r8000{0");
    CHECK(outline("topdown-retiring,cpu_core/topdown-retiring/k") ==
          "slots{0 topdown-retiring{0 slots:k{1 cpu_core/topdown-retiring/k{1");
    CHECK(outline("{slots,topdown-retiring:k}") == "slots{0 !topdown-retiring:k{0");
    for (const event& listed : parse_events("topdown").events) {
        CHECK(listed.needs_syscall == (listed.kind == event_kind::hardware));
        CHECK(listed.encoded == 1);
    }
    CHECK(parse_events("r8000").events[0].encodings[0].config == 0x400);
    CHECK(outline("cpu_atom/topdown-retiring/") == "cpu_atom/topdown-retiring/");
    CHECK(!one("cpu_atom/topdown-retiring/").needs_syscall);
}

} // namespace machines_test
