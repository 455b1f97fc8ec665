// Event strings that people have typed, against what perf itself makes of them.
#include "helpers.hpp"
#include "perf_answers.hpp"

#include <set>

namespace perf_table_test {

using namespace helpers;
namespace abi = pmc::detail::abi;

enum machine { intel, hybrid, amd, arm, every };

/// Where pmc means to differ. `same_as` has the meaning that pmc gives the text. It is null where
/// pmc refuses an event that perf takes.
struct difference {
    const char* text;
    machine where;
    const char* same_as;
};

constexpr difference differences[] = {
    {"CYCLES,INSTRUCTIONS", every, "cycles,instructions"},
    {"INSTRUCTIONS,BRANCHES,BRANCH-MISSES,CACHE-REFERENCES,CACHE-MISSES,CYCLES", every,
     "instructions,branches,branch-misses,cache-references,cache-misses,cycles"},
    {"branch_misses", every, "branch-misses"},
    {"armv8_pmuv3_0/cycles/", arm, "cycles"},
    {"*imc*/cas_count_read/,*imc*/cas_count_write/", intel,
     "uncore_imc/event=4,umask=3/,uncore_imc/event=4,umask=0xc/"},
    {"{instructions,r400,r8000}", hybrid, "instructions,cpu_core/r400/,cpu_core/r8000/"},
    {"cpu/event=0,umask=0x3,percore=1/", every, nullptr},
    {"{user_time,cycles}", every, nullptr},
};

/// In the form of perf_answers.hpp. A set, since perf repeats and reorders the events of a machine
/// with several PMUs.
std::set<std::string> as_perf_shows(const event_list& list) {
    std::set<std::string> shown;
    for (const event& listed : list.events) {
        if (listed.kind == event_kind::wall_clock) continue;
        std::string excluded;
        if ((listed.flags & abi::exclude_user) != 0) excluded += 'u';
        if ((listed.flags & abi::exclude_kernel) != 0) excluded += 'k';
        if ((listed.flags & abi::exclude_hv) != 0) excluded += 'h';
        // pmc's default is user mode, where perf run by root counts everything.
        if ((listed.all_modifiers & modifier::levels) == 0 && excluded == "kh") excluded.clear();
        for (size_t core = 0; core < max_core_types; ++core) {
            if ((listed.encoded >> core & 1) == 0) continue;
            const encoding& code = listed.encodings[core];
            std::ostringstream out;
            out << code.type << '/' << std::hex << code.config << '/' << code.config1 << '/'
                << (excluded.empty() ? "-" : excluded) << '/'
                << (listed.flags & abi::precise_ip(3)) / abi::precise_ip(1);
            shown.insert(out.str());
        }
    }
    return shown;
}

std::set<std::string> words_of(const char* text) {
    std::set<std::string> words;
    for (std::string_view rest = text; !rest.empty();) words.emplace(take_until(rest, ' '));
    return words;
}

std::string first_error(const event_list& list) {
    for (const event& listed : list.events)
        if (!listed.error.empty()) return listed.error;
    return list.error;
}

void compare(const perf_answer& answer, machine where) {
    const event_list list = parse_events(answer.text);
    const std::string error = first_error(list);
    INFO(std::string{answer.text}, " on tree ", where, ": ", error);
    std::set<std::string> expected = words_of(answer.events[where]);
    for (const difference& known : differences) {
        if (std::string_view{known.text} != answer.text) continue;
        if (known.where != where && known.where != every) continue;
        expected.clear();
        if (known.same_as != nullptr) expected = as_perf_shows(parse_events(known.same_as));
    }
    if (expected.empty()) {
        CHECK(error.find("at column") != std::string::npos);
    } else {
        CHECK(error.empty());
        CHECK(as_perf_shows(list) == expected);
    }
}

TEST_CASE("each string means what it means to perf, or has an error with its place") {
    const char* const descriptions[] = {trees::intel, trees::hybrid, trees::amd, trees::arm};
    for (const machine where : {intel, hybrid, amd, arm}) {
        const trees::machine tree{descriptions[where]};
        for (const perf_answer& answer : perf_answers) compare(answer, where);
    }
}

} // namespace perf_table_test
