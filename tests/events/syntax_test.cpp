// Lists, braces, modifiers, limits and messages.
#include "helpers.hpp"

#include <cerrno>

namespace syntax_test {

using namespace helpers;
namespace abi = pmc::detail::abi;

TEST_CASE("a list keeps its order and ends in wall-time unless that is named") {
    const trees::machine tree{trees::amd};
    CHECK(outline("cs,cycles,faults") == "cs cycles faults");
    CHECK(parse_events("cs").events.back().role == event_role::wall_time);
    CHECK(parse_events("").events.size() == 1);
    CHECK(outline("duration_time,cs,wall-time") == "duration_time cs");
    CHECK(parse_events("duration_time,cs").events.size() == 2);
    CHECK(outline("{wall-time,cs}") == "wall-time cs{0");
}

TEST_CASE("case, spaces, line ends, quotes and stray commas change nothing") {
    const trees::machine tree{trees::amd};
    CHECK(outline(" \tcycles ,\r\n{ cs , faults } : k ,,\r\n") == "cycles cs{0 faults{0");
    CHECK(outline("'{cycles,instructions}'") == "cycles{0 instructions{0");
    CHECK(code_of("l1_DCACHE_Load_Misses") == "3/10000");
    CHECK(code_of("CPU / Event = 0X1C2 , INV / K") == "4/1008000c2");
    CHECK(one("CYCLES : K").flags == one("cycles:k").flags);
    CHECK(code_of("SYSCALLS : sys-enter-read") == "2/2bc");
}

TEST_CASE("generic names") {
    const trees::machine tree{trees::amd};
    CHECK(code_of("ref-cycles") == "0/9");
    CHECK(code_of("idle-cycles-backend") == "0/8");
    CHECK(code_of("cgroup-switches") == "1/b");
    CHECK(code_of("branch-misses") == "0/5");
    CHECK(code_of("branch-load-misses") == "3/10005");
    CHECK(code_of("l1d") == "3/0");
    CHECK(code_of("L2-misses-write") == "3/10102");
    CHECK(code_of("Data-TLB-speculative-read-miss") == "3/10203");
    CHECK(code_of("rffffffffffffffff") == "4/ffffffffffffffff");
    for (const char* wrong : {"L1-icache-stores", "iTLB-prefetches", "LLC-", "LLC-load-store", "r",
                              "r1ffffffffffffffff", "r1g"})
        CHECK(one(wrong).kind == event_kind::invalid);
    const std::vector<std::string> names = list_event_names();
    CHECK(names.back() == "msr/tsc/");
    for (const std::string& name : names) CHECK(parse_events(name).events[0].error.empty());
}

TEST_CASE("without a modifier, user mode is counted unless that would read 0") {
    const trees::machine tree{trees::intel};
    for (const char* text : {"cycles", "faults", "task-clock", "r1a8", "cpu/event=1/", "mem:0x10"})
        CHECK(one(text).flags == user_only);
    for (const char* text : {"cs", "migrations", "cgroup-switches", "software/config=3/",
                             "sched:sched_switch", "msr/tsc/", "power/energy-pkg/"})
        CHECK(one(text).flags == 0);
    for (const char* text : {"cs:u", "{migrations}:u", "sched:sched_switch:u"})
        CHECK(one(text).error.find("always read 0") != std::string::npos);
    for (const char* text : {"msr/tsc/u", "power/energy-pkg/k"})
        CHECK(one(text).error.find("privilege levels") != std::string::npos);
    CHECK(one("cs:k").flags == (abi::exclude_user | abi::exclude_hv));
}

TEST_CASE("modifiers") {
    const trees::machine tree{trees::amd};
    CHECK(one("cycles:ukh").flags == 0);
    CHECK(one("cycles:G").flags == (user_only | abi::exclude_host));
    CHECK(one("cycles:H").flags == (user_only | abi::exclude_guest));
    CHECK(one("cycles:GH").flags == user_only);
    CHECK(one("cycles:IDe").flags ==
          (user_only | abi::exclude_idle | abi::pinned | abi::exclusive));
    CHECK(one("{cycles:p}:pp").flags == (user_only | abi::precise_ip(3)));
    CHECK(one("{cycles:k}:u").flags == abi::exclude_hv);
    CHECK(one("cycles:P").highest_precision);
    CHECK(one("{cycles}:W").weak);
    for (const char* wrong :
         {"cycles:b", "cycles:R", "cycles:pppp", "{cycles:pp}:pp", "{cycles}:z"})
        CHECK(one(wrong).kind == event_kind::invalid);
}

TEST_CASE("only the first valid member of braces is pinned") {
    const trees::machine tree{trees::amd};
    for (const char* text :
         {"{nothing,cycles,instructions}:D", "{nothing,cycles,instructions:D}"}) {
        const event_list list = parse_events(text);
        CHECK(list.events[1].flags == (user_only | abi::pinned));
        CHECK(list.events[2].flags == user_only);
    }
}

TEST_CASE("terms for the sampler") {
    const trees::machine tree{trees::amd};
    const event_list list = parse_events("{cycles/period=100000/,instructions}:S");
    CHECK(list.events[0].period == 100000);
    CHECK(list.events[1].period == 0);
    CHECK(list.events[1].sample_read);
    CHECK(one("cpu-clock/freq=1000/").frequency == 1000);
    CHECK(one("sched:sched_switch/period=2/k").period == 2);
    CHECK(one("faults/period=1,name=touched/").name == "touched");
    for (const char* wrong : {"cycles/period=0/", "cycles/period/", "cycles/period=1,freq=1/",
                              "cycles/period=-1/", "cycles/period=1e5/", "cycles/config=1/"})
        CHECK(one(wrong).kind == event_kind::invalid);
}

TEST_CASE("a bad event says where it is and what is near, and spares the rest") {
    const trees::machine tree{trees::intel};
    CHECK(outline("cs,cyclse,msr/tsc,faults") == "cs !cyclse !msr/tsc faults");
    CHECK(parse_events("cs, cyclse:u").events[1].error ==
          "unknown event 'cyclse' at column 5; did you mean 'cycles'?");
    const char* const messages[][2] = {
        {"ipcc", "did you mean 'ipc'?"},
        {"mem-lods", "did you mean 'mem-loads'?"},
        {"mrs/tsc/", "did you mean 'msr'?"},
        {"cpu/event=1,umsk=1/", "'umsk' at column 13; did you mean 'umask'?"},
        {"syscalls:sys_enter_raed", "did you mean 'sys_enter_read'?"},
        {"syscals:sys_enter_read", "did you mean 'syscalls'?"},
        {"cycles:uz", "modifier 'z' at column 9"},
        {"cycles instructions", "separate events with commas"},
        {"cycles\ninstructions", "separate events with commas"},
        {"cycles:u instructions:u", "separate events with commas"},
        {"cpu/event=1/ cycles", "separate events with commas"},
        {"mem_load_retired.l3_miss", "<pmc/adapters/libpfm.hpp>"},
        {"PAPI_TOT_INS", "PAPI"},
        {"slots", "this CPU or kernel has no event"},
    };
    for (const auto& [text, part] : messages) {
        const std::string error = one(text).error;
        CHECK_MESSAGE(error.find(part) != std::string::npos, error);
    }
    CHECK(one("Branch_Mises").error.find("did you mean 'branch-misses'") != std::string::npos);
    CHECK(one("zebra").error.find("did you mean") == std::string::npos);
}

TEST_CASE("broken braces refuse the whole list") {
    const trees::machine tree{""};
    CHECK(outline("cs,{cycles") == "at column 4 of the event list: a { is never closed");
    CHECK(outline("cs}") == "at column 3 of the event list: a } has no {");
    for (const char* text : {"{}", "{{cs}}", "cs{cs}", "{cs}{cs}", "{cs}faults"})
        CHECK(!parse_events(text).error.empty());
}

TEST_CASE("limits") {
    const trees::machine tree{trees::intel};
    CHECK(parse_events(repeated("cs,", 64)).events.size() == 65);
    CHECK(parse_events(repeated("cs,", 64) + "wall-time").events.size() == 65);
    for (const std::string& text : {repeated("cs,", 65), repeated("cs,", 20000),
                                    repeated("cs,", 63) + "ipc", repeated("syscalls:*,", 22)})
        CHECK(parse_events(text).error.find("more than 64 events") != std::string::npos);
    CHECK(outline("cs" + repeated(" ", 65534)) == "cs");
    CHECK(outline("cs" + repeated(" ", 65535)) == "the event list is longer than 64 KiB");
    CHECK(one(repeated("*", 60000)).error.size() < 200);
    CHECK(one("cpu/" + repeated("inv,", 33) + "/").error.find("32 terms") != std::string::npos);
}

TEST_CASE("without sysfs, generic events remain and errno is kept") {
    const trees::machine tree{"", ""};
    errno = EDOM;
    const event_list list = parse_events("cycles,r8000,msr/tsc/,sched:sched_switch");
    CHECK(errno == EDOM);
    CHECK(list.events[0].kind == event_kind::hardware);
    CHECK(list.events[1].needs_syscall);
    CHECK(list.events[2].kind == event_kind::invalid);
    CHECK(list.events[3].error.find("tracefs") != std::string::npos);
}

TEST_CASE("a slip is told from an event that another machine may have") {
    const trees::machine tree{"", ""};
    for (const char* text : {"cyclse", "cyclse/period=9/", "cycles/perod=9/", "cycles:x", "cs:u",
                             "ipc/name=x/", "irq:a irq:b", "off"})
        CHECK_MESSAGE(is_misspelt(one(text)), text);
    for (const char* text : {"cpu/event=1/", "intel_pt//", "slots", "irq:irq_handler_entry"}) {
        const event made = one(text);
        CHECK_MESSAGE(made.absent, text);
        CHECK_MESSAGE(made.error.find("did you mean") == std::string::npos, made.error);
    }
    CHECK(code_of("cyclse/period=9/") ==
          "unknown event 'cyclse' at column 1; did you mean 'cycles'?");
    CHECK(code_of("ipc/name=x/") == "no terms may follow the metric 'ipc' at column 1");
}

TEST_CASE("a number, a yes or a no is not taken for a vendor's name") {
    const trees::machine tree{"", ""};
    for (const char* text : {"0", "No", "false"})
        CHECK_MESSAGE(code_of(text).find("just `off`") != std::string::npos, code_of(text));
    for (const char* text : {"1", "100", "0x1a8", "true"})
        CHECK_MESSAGE(code_of(text).find("an event's name") != std::string::npos, code_of(text));
}

TEST_CASE("a list may start with a byte order mark") {
    CHECK(outline("\xef\xbb\xbf'faults,cs'\r\n") == "faults cs");
}

} // namespace syntax_test
