// Writes reports for the consumer tests: producer SAMPLE DESTINATIONS
#include "html_samples.hpp"
#include "report/samples.hpp"

#include <pmc/detail/report/output/output.hpp>

#include <clocale>
#include <cstdio>

namespace {

using namespace samples;

/// Multiplexed, with calls that were dropped, unrecorded or left out of the trace.
profile_data troubled() {
    profile_data data = service(true);
    for (path_row& row : data.rows) {
        row.tallies[2].total.missed = 3 * row.tallies[2].total.running;
        row.tallies[2].self.missed = 3 * row.tallies[2].self.running;
        row.tallies[2].values = {};
    }
    data.rows[3].tallies[3] = {{0, 0, 500}, {0, 0, 500}, 0, 100, 0, {}};
    data.rows[3].dropped = 2;
    data.unrecorded.over_depth_limit = 9;
    name_thread(data, "worker");
    start_trace(data, 78, "worker", 297).slices = {{2, 0, 5000, 1000}, {1, 0, 5000, 26001}};
    data.trace.values = {3000,  6000,   no_trace_value, 1,  1000,  4, 1, 1000,
                         78000, 156000, no_trace_value, 26, 26000, 5, 1, 26000};
    return data;
}

/// Names that mean something in one format or another, or that collide once escaped.
profile_data awkward() {
    profile_data data =
        empty({page_faults(), page_faults(), page_faults("page_faults"), page_faults("calls"),
               page_faults("=\"cpu/raw\""), hardware("L1-dcache-loads:u", 9)});
    add_scope(data, add_scope(data, no_parent, "a", 20), "b", 10);
    for (const char* name : {"a/b",
                             "a;b",
                             "a\\x3bb",
                             "",
                             "(unnamed)",
                             "=1+1",
                             "'=1+1",
                             "+1",
                             "-1",
                             "@sum",
                             " =2",
                             "say \"hi\", \\ twice",
                             "two\nlines\r",
                             "\033[31mred",
                             "bad\xff\xc3",
                             "bad\\xff\\xc3",
                             "\xe8\xa7\xa3\xe6\x9e\x90",
                             "</script><script>document.title='broken'</script>",
                             "<!--<script>",
                             "<img src=x onerror=\"document.title='broken'\">",
                             "__proto__"})
        add_scope(data, no_parent, name, 7);
    add_scope(data, no_parent, std::string("nul\0byte", 8), 7);
    add_scope(data, no_parent, std::string(5000, 'x') + "1", 7);
    add_scope(data, no_parent, std::string(5000, 'x') + "2", 7);
    name_thread(data, "<b>\"pool\";1\n");
    data.notes.push_back("A <i>note</i>.");
    start_trace(data, 78, data.by_thread[0].name, 0);
    for (u32 at = 0; at < data.rows.size(); ++at) data.trace.slices.push_back({at, 0, at, 1});
    while (data.trace.values.size() < data.rows.size() * data.statuses.size())
        data.trace.values.push_back(7);
    return data;
}

/// A counter that has never moved, beside a true 0, under a scope that is still open.
profile_data unmoved() {
    profile_data data = empty({hardware("cache-misses", 3), page_faults()});
    data.statuses[0].never_moved = true;
    add_call(data, add_row(data, add_row(data, no_parent, "main"), "parse"), {0, 0, 1000});
    for (tally& counted : data.rows[0].tallies) counted = {};
    name_thread(data, "worker");
    return data;
}

profile_data sample(const std::string& name) {
    if (name == "no-pmu") return service(false);
    if (name == "sampled") return sampled_service();
    if (name == "callers") return sampled_with_callers();
    if (name == "troubled") return troubled();
    if (name == "unmoved") return unmoved();
    if (name == "awkward") return awkward();
    if (name == "requests") return requests();
    if (name == "large") return large(10000, 10);
    return page_sample(name);
}

} // namespace

int main(int count, char** arguments) {
    if (count != 3) {
        std::puts(
            "usage: producer no-pmu|sampled|callers|troubled|unmoved|awkward|requests|large|empty "
            "DESTINATIONS");
        return 2;
    }
    (void)std::setlocale(LC_ALL, "");
    return pmc::write_report(make_profile(sample(arguments[1])), arguments[2]) ? 0 : 1;
}
