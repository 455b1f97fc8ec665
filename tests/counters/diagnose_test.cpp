#include "child.hpp"
#include "events/trees.hpp"
#include "helpers.hpp"

namespace diagnose_test {
using namespace helpers;

/// A row's value, with the text of its note in place of the number.
std::string row(const std::string& text, const std::string& label) {
    const auto rest_of_line = [&](const std::string& start) {
        const std::size_t found = text.find('\n' + start + ' ');
        if (found == std::string::npos) return std::string{};
        const std::size_t from = text.find_first_not_of(' ', found + 1 + start.size());
        return text.substr(from, text.find('\n', from) - from);
    };
    std::string value = rest_of_line(label);
    const std::size_t mark = value.find('[');
    if (mark == std::string::npos) return value;
    return value.substr(0, mark) + "- " + rest_of_line(value.substr(mark));
}

TEST_CASE("diagnose describes this machine") {
    errno = EDOM;
    const std::string text = pmc::diagnose();
    CHECK(errno == EDOM);
    CAPTURE(text);
    CHECK(row(text, "paranoid level") == std::to_string(pmc::detail::paranoid_level()));
    CHECK(row(text, "  page-faults") == (support::has_perf() ? "ring" : "rusage"));
    CHECK(row(text, "  wall-time") == "clock");
    if (support::has_pmu()) {
        CHECK(row(text, "  instructions") == pmc::to_string(hardware_source()));
        CHECK((row(text, "user access") == "yes") == has_user_page());
        CHECK(!contains(row(text, "always 0"), "instructions"));
    } else if (support::has_perf()) {
        CHECK(contains(row(text, "usable counters"), "none - no PMU"));
        CHECK(contains(row(text, "  cycles"), "unavailable - no PMU"));
    }
}

TEST_CASE("diagnose names the emulated PMU's events that always read 0") {
    SKIP_UNLESS(support::has_emulated_pmu());
    const std::string text = pmc::diagnose();
    CAPTURE(text);
    CHECK(row(text, "PMU") == "armv8_pmuv3");
    CHECK(std::stoul(row(text, "usable counters")) == support::emulated_counters());
    CHECK(contains(row(text, "always 0"), "stalled-cycles-frontend") ==
          support::can_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND));
}

TEST_CASE("diagnose gives the remedy for each lack of user access") {
    scripted_machine kernel;
    const auto remedy = [] { return row(pmc::diagnose(), "user access"); };
    SUBCASE("the kernel's switch") {
        kernel.user_access = false;
        CHECK(contains(remedy(), PMC_DETAIL_ARM64() ? "sysctl kernel.perf_user_access=1"
                                                    : "devices/cpu/rdpmc"));
    }
    SUBCASE("locked memory") {
        kernel.map_error = EPERM;
        CHECK(contains(remedy(), "ulimit -l"));
    }
    SUBCASE("PMC_READ") {
        setenv("PMC_READ", "syscall", 1);
        CHECK(contains(remedy(), "unset PMC_READ"));
        unsetenv("PMC_READ");
    }
    SUBCASE("slow registers") {
        SKIP_UNLESS(kernel.user_access);
        kernel.register_read_time = 2000;
        CHECK(contains(remedy(), "a hypervisor traps it"));
    }
    SUBCASE("a hybrid CPU") {
        const trees::machine sysfs{trees::hybrid};
        kernel.second_core_type = 10;
        if (kernel.user_access) CHECK(remedy() == "yes");
        CHECK(row(pmc::diagnose(), "PMU") == "cpu_core, cpu_atom");
    }
}

TEST_CASE("diagnose names a PMU on which nothing counts") {
    scripted_machine kernel;
    kernel.is_dead = [](const support::scripted_event&) { return true; };
    CHECK(contains(row(pmc::diagnose(), "always 0"), "cycles, instructions, cache-references"));
}

TEST_CASE("diagnose explains a seccomp filter once") {
    SKIP_UNLESS(has_seccomp());
    CHECK(passes_in_child([] {
        EXPECT(refuse_perf(EPERM));
        const std::string text = pmc::diagnose();
        EXPECT(contains(row(text, "  cycles"), "--cap-add PERFMON"));
        EXPECT(row(text, "  task-clock") == "rusage");
        EXPECT(!contains(text, "[2]"));
        EXPECT(!pmc::usable_counters());
    }));
}

TEST_CASE("event_names lists generic events and those in sysfs") {
    const trees::machine sysfs{trees::amd};
    const std::vector<std::string> names = pmc::event_names();
    for (const char* name : {"cycles", "L1-dcache-load-misses", "wall-time", "msr/tsc/"})
        CHECK(std::count(names.begin(), names.end(), name) == 1);
}

} // namespace diagnose_test
