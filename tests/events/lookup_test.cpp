// Finding events by name, and making them from tags.
#include "helpers.hpp"

#include <pmc/detail/events/arrangement.hpp>
#include <pmc/event_tags.hpp>

namespace lookup_test {

using namespace helpers;

int position(const char* text, const char* name) { return find_event(parse_events(text), name); }

TEST_CASE("the name as typed wins, then its other spellings, then aliases") {
    const trees::machine tree{trees::hybrid};
    CHECK(position("faults,PAGE_FAULTS,page-faults", "page-faults") == 2);
    CHECK(position("faults,PAGE_FAULTS", " page-faults\n") == 1);
    CHECK(position("cs,faults", "page-faults") == 1);
    CHECK(position("cs,cpu-cycles", "cycles") == 1);
    CHECK(position("cs,r01A8", "r1a8") == 1);
    CHECK(position("cs", "duration_time") == 1);
    CHECK(position("cs,cpu_core/event=1, umask=2/k", "CPU_CORE/event=1,umask=2/:k") == 1);
    CHECK(position("{cycles/period=9/,instructions}:S", "cycles") == 0);
    CHECK(position("cs,nothing", "NOTHING") == 1);
    CHECK(position("cpu_core/cycles/", "cycles") == -1);
    CHECK(position("cycles", "") == -1);
}

TEST_CASE("a name never finds an event with other modifiers") {
    const trees::machine tree{""};
    CHECK(position("cycles:k", "cycles") == -1);
    CHECK(position("cycles", "cycles:k") == -1);
    CHECK(position("cycles:h", "cycles:H") == -1);
    CHECK(position("cycles:p", "CYCLES:P") == -1);
    CHECK(position("cycles:uk", "cpu-cycles:ku") == 0);
    CHECK(position("{cycles}:u,{cycles}:k", "cycles:k") == 1);
    CHECK(position("{cycles}:k,cycles", "cycles") == 1);
    CHECK(position("{cycles}:k", "cycles") == 0);
    CHECK(position("{cycles}:k", "cpu-cycles") == -1);
}

std::string details(const event_list& list) {
    std::string out = concat({list.error, list.core_types.size()});
    for (const event& listed : list.events) {
        append(out, {'\n', listed.name, ' ', static_cast<int>(listed.kind), ' ',
                     static_cast<int>(listed.role), ' ', static_cast<int>(listed.measures), ' ',
                     listed.flags, ' ', listed.encoded, ' ', listed.braces, ' ', listed.affinity});
        for (const encoding& code : listed.encodings)
            append(out, {' ', code.type, '/', code.config});
    }
    return out;
}

TEST_CASE("tags give the same events as their names") {
    const generic_code codes[] = {pmc::instructions::code,
                                  pmc::cpu_cycles::code,
                                  pmc::ref_cycles::code,
                                  pmc::wall_time::code,
                                  pmc::task_clock::code,
                                  pmc::faults::code,
                                  pmc::cs::code,
                                  pmc::cgroup_switches::code,
                                  pmc::L1_dcache_load_misses::code,
                                  pmc::LLC_prefetches::code,
                                  pmc::node_store_misses::code,
                                  pmc::raw<0xc0>::code,
                                  pmc::raw<0x400>::code,
                                  pmc::raw<0x8000>::code};
    const char* names = "instructions,cycles,ref-cycles,wall-time,task-clock,page-faults,"
                        "context-switches,cgroup-switches,L1-dcache-load-misses,LLC-prefetches,"
                        "node-store-misses,rc0,r400,r8000";
    for (const char* description : {trees::amd, trees::hybrid}) {
        const trees::machine tree{description};
        CHECK(details(list_of_generic(codes, std::size(codes))) == details(parse_events(names)));
    }
    const std::vector<generic_code> many(65, pmc::cs::code);
    CHECK(list_of_generic(many.data(), 64).events.size() == 65);
    CHECK(list_of_generic(many.data(), 65).error == too_many_events);
}

TEST_CASE("modifiers that leave the count alone may be left off, if only one event then fits") {
    const trees::machine tree{trees::amd};
    for (const char* text : {"cycles:D", "cycles:S", "cycles:pp", "cpu-cycles:u", "{cycles:p}:Su"})
        CHECK_MESSAGE(position(text, "cycles") == 0, text);
    CHECK(position("cycles", "cycles:u") == 0);
    CHECK(position("cycles:kD,cycles:D", "cycles") == 1);
    CHECK(position("cycles:kD,cycles:D", "cycles:k") == 0);
    CHECK(position("cpu/event=1/pp", "cpu/event=1/") == 0);
    CHECK(position("cycles:D,cycles:pp", "cycles") == -1);
    CHECK(position("cycles:D,cycles:pp,cycles:S", "cycles") == -1);
    CHECK(position("cycles:D,cycles:pp,cpu-cycles", "cycles") == 2);
    CHECK(position("cycles:GD", "cycles") == -1);
    CHECK(position("cycles", "cycles:D") == -1);
    CHECK(position("cs:D", "cs") == 0);
    CHECK(position("cs", "cs:u") == -1);
}

TEST_CASE("events that share a name each have one that finds them") {
    const trees::machine tree{""};
    const event_list list = parse_events("{cycles}:k,cycles,cs/name=x/,faults/name=x/");
    const char* names[] = {"cycles #1", "cycles", "x", "x #2", "wall-time"};
    for (size_t at = 0; at < std::size(names); ++at) {
        CHECK(distinct_name(list, at) == names[at]);
        CHECK(find_event(list, names[at]) == static_cast<int>(at));
    }
    for (const char* name : {"x #3", "x #0", "x #", "#"}) CHECK(find_event(list, name) == -1);
}

} // namespace lookup_test
