// The Bencher Metric Format: a benchmark for each path.
#pragma once

#include <pmc/detail/report/measures.hpp>

PMC_DETAIL_BEGIN

/// Bencher refuses longer names. This cuts between characters, and leaves room for " #65536".
inline std::string_view within_limit(std::string_view name, size_t limit) noexcept {
    size_t size = limit - 8;
    if (name.size() <= size) return name;
    while ((name[size] & 0xc0) == 0x80) --size;
    return {name.data(), size};
}

inline void append_bencher(std::string& out, const listing& report) {
    const distinct_names paths = path_names(report);
    distinct_names benchmarks;
    distinct_names measures;
    for (size_t measure = 0; measure < measure_count(report); ++measure)
        measures.add(within_limit(measure_name(report, measure), 64));

    out.push_back('{');
    for (size_t at = 0; at < report.rows.size(); ++at) {
        const path_row& row = *report.rows[at].row;
        if (row.calls == 0) continue;
        fill_in(out, ",\n @: {", {benchmarks.add(within_limit(paths[at], 1024))});
        for (size_t measure = 0; measure < measure_count(report); ++measure) {
            const std::string value = measure_of(report, row, measure).number;
            if (!value.empty()) fill_in(out, ",\n  @: {\"value\": $}", {measures[measure], value});
        }
        out.push_back('}');
    }
    fill_in(out, "\n}\n");
}

PMC_DETAIL_END
