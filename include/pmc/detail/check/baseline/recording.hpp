// Recording figures in the baseline file.
#pragma once

#include <pmc/detail/check/baseline/details.hpp>

#include <mutex>

PMC_DETAIL_BEGIN

/// The least and the greatest figure that one process has recorded for an entry.
struct recorded_range {
    int process = -1; // -1 if none has since the entry was last compared
    double least = 0;
    double most = 0;
};

/// What this run has recorded so far, for catching two checks that share a name. Recording and
/// comparing both make one, so that they leave the heap alike.
class run_history {
public:
    run_history(const std::string& path, const hidden_vector<baseline_figure>& figures) {
        for (const baseline_figure& found : figures) {
            all().ranges.resize(all().places.size() + 1);
            const std::string entry = concat({path, '\n', found.identity});
            places_.push_back(all().places.try_emplace(entry, all().places.size()).first->second);
        }
    }

    /// Of the figure at that position.
    recorded_range& operator[](size_t at) const noexcept { return all().ranges[places_[at]]; }

    /// A program that compares and then records has begun a new run.
    void forget() const noexcept {
        for (const size_t place : places_) all().ranges[place] = {};
    }

private:
    struct shared_ranges {
        std::mutex lock;
        std::map<std::string, size_t> places; // in `ranges`, by file and entry
        hidden_vector<recorded_range> ranges;
    };
    static shared_ranges& all() {
        static auto* const shared = new shared_ranges; // checks may run in static destructors
        return *shared;
    }

    std::lock_guard<std::mutex> locked_{all().lock};
    std::vector<size_t> places_;
};

/// Of two figures for one entry it keeps the greater, against which both pass.
inline void record_figure(findings& out, const baseline_figure& found, recorded_range& range,
                          const std::string& path, baseline& file) {
    const baseline_entry* entry = file.entries.find(found.identity);
    const bool again = range.process == current_process_id() && entry != nullptr &&
                       found.same(entry->value, range.most);
    const double least = again ? std::min(range.least, found.value) : found.value;
    const double most = again ? std::max(range.most, found.value) : found.value;
    if (most > found.ceiling(least) + found.rounding())
        return out.add(outcome::fail,
                       {found.heading(), "this name is recorded twice in one run, as ",
                        found.show(found.value == most ? least : most), " and now as ",
                        found.show(found.value),
                        (", which is further apart than the allowance. Give each check a name of "
                         "its own")});
    range = {current_process_id(), least, most};
    file.entries[found.identity].value = most;
    out.add(outcome::pass, {"recorded in ", path, ": ", found.identity, " | ", entry_figure(most)});
}

inline void record_in_baseline(findings& out, const baseline_settings& settings,
                               const hidden_vector<baseline_figure>& figures,
                               const baseline_family& family, const run_history& history) {
    if (settings.path.empty())
        return out.add(outcome::fail,
                       {"PMC_BASELINE_UPDATE is set, but PMC_BASELINE names no file"});
    findings recorded = out; // its lines hold only once the file is written
    const auto record_all = [&](baseline& file) {
        for (const baseline_entry* entry : family.vanished(file, figures))
            file.entries.erase(entry->identity);
        for (size_t at = 0; at < figures.size(); ++at)
            if (figures[at].missing.empty())
                record_figure(recorded, figures[at], history[at], settings.path, file);
        const std::string error = record_details(settings.details_path, file, figures);
        if (!error.empty()) recorded.warn({"failures will not say what changed, since ", error});
    };
    if (std::any_of(figures.begin(), figures.end(),
                    [](const baseline_figure& found) { return found.missing.empty(); })) {
        const std::string error = update_baseline(settings.path, record_all);
        if (!error.empty()) return out.add(outcome::fail, {error});
        out = std::move(recorded);
    }
    for (const baseline_figure& found : figures)
        if (!found.missing.empty()) out.add(outcome::unmeasured, {found.heading(), found.missing});
}

PMC_DETAIL_END
