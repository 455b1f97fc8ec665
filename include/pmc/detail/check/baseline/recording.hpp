// Which baseline a process uses, and how it records figures there.
#pragma once

#include <pmc/detail/check/baseline/details.hpp>

#include <cstdlib>

PMC_DETAIL_BEGIN

/// The process and directory in which the program started. A test may change directory, or fork.
struct starting_place {
    int process;
    char directory[4096];
};
inline starting_place program_start{};

#if PMC_DETAIL_HAS_PERF()
[[gnu::constructor(101), gnu::used]] static void note_program_start() noexcept {
    const errno_guard keep_errno;
    if (std::exchange(program_start.process, current_process_id()) != 0) return;
    if (::getcwd(program_start.directory, sizeof program_start.directory) == nullptr)
        program_start.directory[0] = '\0';
}
#endif

enum class baseline_update : u8 { unknown, none, new_entries, all, all_and_prune };

/// Where the baseline is, and what to do with it.
struct baseline_settings {
    std::string_view typed_path = unquote(setting_view("PMC_BASELINE"));
    baseline_update update = baseline_update::unknown;

    baseline_settings() noexcept {
        const std::string_view typed = unquote(setting_view("PMC_BASELINE_UPDATE"));
        if (const std::optional<bool> yes = yes_or_no(typed))
            update = *yes ? baseline_update::all : baseline_update::none;
        if (same_name(typed, "new")) update = baseline_update::new_entries;
        if (same_name(typed, "prune")) update = baseline_update::all_and_prune;
    }

    [[nodiscard]] std::string path() const {
        const bool as_typed =
            typed_path.empty() || typed_path[0] == '/' || program_start.directory[0] == '\0';
        return as_typed ? concat({typed_path}) : concat({program_start.directory, '/', typed_path});
    }
};

/// Why some checks may not have reached their entries, or null. Nothing is pruned then.
inline const char* partial_run_cause = nullptr;

/// What this process has measured for an entry, since it last compared that entry.
struct recorded_range {
    std::string_view identity;
    const void* test = nullptr;
    double least = 0;
    double most = 0;
    bool is_measured = false;
    bool is_written = false;
};

/// What tells one runner from another in a key.
inline scratch_string runner_in(std::string_view identity) {
    scratch_string key{key_in(identity)};
    for (const std::string_view word : {{" stepped"}, {" counted"}, revision_word})
        if (const size_t at = key.find(word); at != scratch_string::npos)
            key.erase(at, word.size());
    return key;
}

/// A baseline that this process uses, with its details.
class baseline_in_use {
public:
    explicit baseline_in_use(const std::string& path)
        : figures{path, figures_kind}, details{concat({path, ".details"}), details_kind} {}

    baseline_file figures;
    baseline_file details;

    /// Every figure passes through here, whatever becomes of it.
    void note_figure(const baseline_figure& found, baseline_update update) {
        prunes_ = update == baseline_update::all_and_prune;
        recorded_range* range = ranges_.find(found.identity);
        if (update == baseline_update::none) {
            if (range != nullptr) *range = {range->identity}; // a later recording is a new one
        } else if (range == nullptr) {
            const std::string_view identity = ranges_.keep(found.identity);
            ranges_[identity].identity = identity;
        }
    }

    /// Keeps pruning from a test that was not judged.
    void spare(std::string_view name) {
        const std::string_view kept = spared_.keep(name);
        spared_[kept] = kept;
    }

    [[nodiscard]] bool has_written(const baseline_figure& found) const {
        const recorded_range* range = ranges_.find(found.identity);
        return range != nullptr && range->is_written;
    }

    /// The lines that a check adds to the two files.
    struct new_lines {
        scratch_string figures;
        scratch_string details;
    };

    /// Of two figures for one entry it takes the greater, against which both pass.
    void record(findings& out, const baseline_figure& found, std::string_view typed_path,
                new_lines& lines) {
        recorded_range& range = *ranges_.find(found.identity);
        const baseline_entry* old = figures.content().find(found.identity);
        const bool again = range.is_measured && old != nullptr;
        const double least = again ? std::min(range.least, found.value) : found.value;
        const double most = again ? std::max(range.most, found.value) : found.value;
        if (found.exceeds(most, least) && (found.test == nullptr || found.test != range.test))
            return out.add(outcome::fail,
                           {found.heading(), "this name is recorded twice in one run, as ",
                            found.show(found.value == most ? least : most), " and now as ",
                            found.show(found.value),
                            (", which is further apart than the allowance. Give each check a name "
                             "of its own")});

        const bool stays =
            old != nullptr && (range.is_written ? found.same(old->value, most)
                                                : !found.exceeds(most, old->value) &&
                                                      !found.gains_on(old->value, most));
        range = {range.identity, found.test, least, most, true, range.is_written || !stays};
        const baseline_entry entry{found.identity, stays ? old->value : most, {}, {}};
        if (!stays) append(lines.figures, {appended_mark, entry.line(), '\n'});
        if (found.value == most && has_details(found) && entry.value != 0 &&
            !(stays && has_details_for(found, entry.value)))
            append_details(found, entry, lines.details);

        if (stays)
            return out.add(outcome::pass, {"kept in ", typed_path, ": ", entry.line(),
                                           " (measured ", found.show(found.value), ')'});
        if (old == nullptr)
            return out.add(outcome::pass, {"recorded in ", typed_path, ": ", entry.line()});
        const scratch_string change =
            scratch_concat({"recorded in ", typed_path, ": ", found.identity, field_separator,
                            found.show(old->value), " -> ", found.show(most), ", which is ",
                            distance(most, old->value, found.is_time()), " the old figure"});
        out.add(outcome::pass, {change});
        print_remark(change);
    }

    /// See program_entries::whole_run. It is left alone unless one of the scopes' figures changes.
    void record_whole_run(const baseline_figure& found, new_lines& lines) {
        if (!lines.figures.empty() || !details.refresh().empty() ||
            details.content().find(found.identity) == nullptr)
            append_details(found, {found.identity, found.value, {}, {}}, lines.details);
    }

    /// Returns what went wrong. `lock` is that of the figures.
    [[nodiscard]] scratch_string save(findings& out, const locked_file& lock,
                                      const new_lines& lines) {
        if (!lines.figures.empty()) figures.add(lines.figures);
        if (!lines.details.empty()) {
            const scratch_string error = save_details(lines.details);
            if (!error.empty()) out.warn({"failures will not say what changed, since ", error});
        }
        if (lines.figures.empty()) return {};
        has_saved_ = true;
        return figures.save(lock, lines.figures);
    }

    /// Deletes these entries, and sorts both files. `lock` is that of the figures.
    [[nodiscard]] scratch_string sort_without(const entry_list& unwanted, const locked_file& lock) {
        for (const baseline_entry* entry : unwanted) {
            print_remark(scratch_concat({"deleted from ", figures.path(), ": ", entry->line()}));
            figures.content().erase(entry->identity);
        }
        if (details.refresh().empty() && details.exists() &&
            (!unwanted.empty() || details.content().has_appended_lines()))
            (void)save_details({});
        if (unwanted.empty() && !figures.content().has_appended_lines()) return {};
        return figures.rewrite(lock);
    }

    /// When the program exits.
    void finish() {
        // A fork child knows only of its own checks.
        bool prunes = prunes_ && current_process_id() == program_start.process;
        if (const char* cause = load(partial_run_cause); cause && std::exchange(prunes, false))
            print_warning(
                scratch_concat({"nothing was pruned from ", figures.path(), ", because ", cause,
                                ". Prune in one process that passes every check"}));
        if (!prunes && !has_saved_ && !figures.content().has_appended_lines()) return;
        if (ranges_.starting_with({}).empty() || state_of_file(figures.path()).error != 0) return;
        const locked_file lock{figures.path()};
        scratch_string error = figures.refresh(lock);
        if (error.empty()) error = sort_without(prunes ? entries_not_run() : entry_list{}, lock);
        if (!error.empty()) print_warning(error);
    }

private:
    bool has_details_for(const baseline_figure& found, double value) {
        const baseline_entry* kept =
            details.refresh().empty() ? details.content().find(found.identity) : nullptr;
        return kept != nullptr && found.same(kept->value, value);
    }

    /// Whether the baseline still has what this entry of the details explains.
    bool is_needed(std::string_view identity) {
        const std::string_view name = name_in(identity);
        const bool is_whole_run = name.size() > 2 && name.substr(name.size() - 2) == ";;";
        return is_whole_run
                   ? !figures.content().starting_with(name.substr(0, name.size() - 1)).empty()
                   : figures.content().find(identity) != nullptr;
    }

    void append_details(const baseline_figure& found, baseline_entry entry, scratch_string& lines) {
        std::string_view& features = features_[depends_on_cpu(*found.counted) ? 1 : 0];
        if (features.empty()) features = ranges_.keep(cpu_features(depends_on_cpu(*found.counted)));
        const scratch_string fields = details_of(found, features);
        entry.details = fields;
        append(lines, {appended_mark, entry.line(), '\n'});
    }

    /// Without lines, it sorts the file.
    [[nodiscard]] scratch_string save_details(std::string_view lines) {
        const locked_file lock{details.path()};
        scratch_string error = details.refresh(lock);
        if (!error.empty()) return error;
        has_saved_ = true;
        details.add(lines);
        if (!lines.empty() && !details.will_rewrite()) return details.save(lock, lines);
        for (const baseline_entry* entry : details.content().starting_with({}))
            if (!is_needed(entry->identity)) details.content().erase(entry->identity);
        return details.rewrite(lock);
    }

    /// Only this runner's: it cannot tell what runs on others.
    [[nodiscard]] entry_list entries_not_run() {
        scratch_map<bool> runners;
        scratch_map<bool> outdated;
        for (const recorded_range* range : ranges_.starting_with({})) {
            runners[runners.keep(runner_in(range->identity))] = true;
            outdated[outdated.keep(outdated_identity(range->identity))] = true;
        }
        const auto spared = spared_.starting_with({});
        entry_list not_run;
        for (const baseline_entry* entry : figures.content().starting_with({})) {
            const bool ran = outdated.find(entry->identity) == nullptr &&
                             !ranges_.starting_with(without_key(entry->identity)).empty();
            const auto is_of = [&](const std::string_view* test) {
                // The name of a test's part goes on with "/section" or " #2".
                return entry->identity.substr(0, test->size()) == *test &&
                       has_any(entry->identity.substr(test->size(), 1), " /");
            };
            if (!ran && runners.find(runner_in(entry->identity)) != nullptr &&
                std::none_of(spared.begin(), spared.end(), is_of))
                not_run.push_back(entry);
        }
        return not_run;
    }

    scratch_map<recorded_range> ranges_;
    scratch_map<std::string_view> spared_;
    std::string_view features_[2]; // without the CPU's model, and with it
    bool prunes_ = false;
    bool has_saved_ = false;
};

class baselines_in_use {
public:
    baseline_in_use& at(const std::string& path) {
        // Also when comparing, so that the heap is left as a recording leaves it.
        if (!will_finish_) will_finish_ = std::atexit(finish_all) == 0;
        for (const auto& used : all_)
            if (used->figures.path() == path) return *used;
        return *all_.emplace_back(std::make_unique<baseline_in_use>(path));
    }

private:
    static void finish_all() noexcept {
        const write_guard keep_host_safe;
        runs_within_memory([] {
            const locked_state<baselines_in_use> state;
            state->will_finish_ = false; // a static destructor may yet record more
            for (const auto& used : state->all_) used->finish();
        });
    }

    hidden_vector<std::unique_ptr<baseline_in_use>> all_;
    bool will_finish_ = false;
};

PMC_DETAIL_END
