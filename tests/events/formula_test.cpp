// Users' own metrics, and events that are added to the defaults with a +.
#include "helpers.hpp"

#include <optional>

namespace formula_test {
using namespace helpers;

/// The last metric of the text, where cs counts 4, faults 100, wall-time 1000 and the rest nothing.
std::optional<double> value_of(const char* text) {
    const event_list list = parse_events(text);
    REQUIRE(!list.own_metrics.empty());
    std::vector<metric_input> inputs(list.events.size());
    for (const auto& [name, count] : {std::pair{"cs", 4.}, {"faults", 100.}, {"wall-time", 1000.}})
        if (const int at = find_event(list, name); at >= 0)
            inputs[static_cast<size_t>(at)] = {true, count, 0, 0};
    for (const metric_value& found : compute_metrics(list, inputs.data()))
        if (found.name == list.own_metrics.back().name) return found.value;
    return std::nullopt;
}

std::string names_in(const char* text) {
    std::string names;
    for (const event& listed : parse_events(text).events)
        names += listed.name + (listed.is_default ? "? " : " ");
    return names;
}

TEST_CASE("a formula has the usual order of operations") {
    CHECK(value_of("m=page-faults/cs") == 25);
    CHECK(value_of(" M = Page_Faults / context-switches ") == 25);
    CHECK(value_of("m=faults - cs*2 - 1") == 91);
    CHECK(value_of("m=(faults+cs)/cs/2") == 13);
    CHECK(value_of("m=-faults*-.5+1e-1*10-0") == 51);
    CHECK(value_of("m=cs - faults:u") == -96);
    CHECK(value_of("m=1e3*faults/wall-time,ghz") == 100);
    CHECK(value_of("both=faults+cs,m=both*both") == 104 * 104);
    CHECK(value_of("m=touched/cs,faults/name=touched/") == 25);
    CHECK(value_of("ipc=faults/cs") == 25);
}

TEST_CASE("a formula has no value without its inputs, or if it divides by 0") {
    CHECK(!value_of("m=0*cycles+faults"));
    CHECK(!value_of("m=1/(1/(cs - 4))"));
    CHECK(!value_of("m=1e150*1e150*1e150"));
    const event_list list = parse_events("m=cs/faults");
    const metric_input at_other_times[] = {{true, 1, 10, 5}, {true, 1, 10, 4}, {}};
    CHECK(compute_metrics(list, at_other_times).size == 0);
}

TEST_CASE("a formula adds the events that the list lacks, and keeps them together") {
    CHECK(names_in("cs,m=faults/context-switches*faults") == "cs faults wall-time ");
    const event_list list = parse_events("branches,m=r11/r12");
    CHECK(list.events[0].affinity < 0);
    CHECK(list.events[1].affinity >= 0);
    CHECK(list.events[1].affinity == list.events[2].affinity);
}

TEST_CASE("a formula that is wrong gives its place, and leaves the other events alone") {
    const std::string nested = "cs,m=" + std::string(500, '(');
    const std::string doubling = "cs,a=cs+cs+cs+cs+cs+cs+cs+cs+cs+cs,m=a+a+a+a+a+a+a+a";
    const std::pair<std::string, const char*> wrong[] = {
        {"cs,m=cs/", "expected an event, a number or a ( after '/' at column 8"},
        {"cs,m=", "expected an event, a number or a ( after '=' at column 5"},
        {"cs,m=cs**2", "after '*' at column 8"},
        {"cs,m=2*(cs+1", "no ) closes the '(' at column 8"},
        {"cs,m=cs)", "expected + - * / or a comma before ')' at column 8"},
        {"cs,m=cs faults", "before 'faults' at column 9"},
        {"cs,m=1.2.3*cs", "bad number '1.2.3' at column 6"},
        {"cs,m=cs/fautls", "unknown event 'fautls' at column 9; did you mean 'faults'?"},
        {"cs,m=page-faults-cs", "at column 6; a - between names needs spaces"},
        {"cs,m=2*ipc", "cannot use the metric 'ipc' at column 8"},
        {"cs,m=1,m=2", "a second formula for 'm' at column 8"},
        {"cs,my cost=1", "bad name for a metric 'my cost' at column 4"},
        {nested, "more than 16 levels"},
        {doubling, "too long a formula"}};
    for (const auto& each : wrong) {
        const event_list list = parse_events(each.first);
        REQUIRE(list.events.size() == 3);
        CHECK(list.events[0].error.empty());
        CHECK(is_misspelt(list.events[1]));
        CHECK_MESSAGE(list.events[1].error.find(each.second) != std::string::npos,
                      list.events[1].error);
    }
}

TEST_CASE("a + adds to the default events, and names none twice") {
    const std::string first = "cycles? instructions? branch-misses? cache-misses? task-clock? ";
    CHECK(names_in("+branches") == first + "page-faults? context-switches? blocked-time? "
                                           "preempted-time? branches wall-time ");
    CHECK(names_in(" + Blocked_Time, +m=faults/cs") ==
          first + "page-faults context-switches blocked-time preempted-time? wall-time ");
    CHECK(parse_events("+cyclse").events[9].error.find("at column 2") != std::string::npos);
}

} // namespace formula_test
