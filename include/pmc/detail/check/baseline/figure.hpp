// A figure that is compared with a baseline's entry, or recorded as one.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/baseline/file.hpp>
#include <pmc/detail/check/function_costs.hpp>
#include <pmc/detail/check/limits.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <cmath>
#include <vector>

PMC_DETAIL_BEGIN

// What must be the same for two counts to be comparable.

/// An event as the file has it. Each way to type a generic one, such as Faults:u, finds one entry.
inline std::string event_field(std::string_view typed) {
    std::string_view stem = typed;
    const u32 filters = take_modifiers(stem) & modifier::filters;
    generic_code code;
    const bool usual = (filters & ~modifier::user) == 0 && find_generic(stem, code);
    return usual ? generic_name(code) : escape_field(typed);
}

inline std::string baseline_key(const char* build, const event& counted, source from) {
    std::string key =
        concat({architecture, ' ', build, from == source::step ? " stepped" : " counted"});
    if (depends_on_cpu(counted)) append(key, {" cpu=", escape_field(describe_machine().cpu)});
    const std::string label = setting("PMC_BASELINE_KEY");
    if (!label.empty()) append(key, {" label=", escape_field(label)});
    return key;
}

struct measured;

/// Follows the event in the entry of a scope that counts items.
inline constexpr std::string_view per_item_unit = " per item";

/// One event of one call or scope.
struct baseline_figure {
    const limit* allowance = nullptr;
    const event* counted = nullptr;
    const measured* call = nullptr; // null for a scope
    scratch_string identity;        // "name | event | key"
    double value = 0;
    source from = source::none;
    std::string missing; // why `value` is at best a lower bound; empty if it is exact
    bool never_moved = false;
    hidden_vector<function_cost> functions;
    double items_per_call = 0; // if `value` is per item

    [[nodiscard]] double rounding() const noexcept { return value < 1 ? 1e-9 : 1e-6; }

    /// Whether the file's figure is this one, but for the decimals that the file leaves out.
    [[nodiscard]] bool same(double left, double right) const noexcept {
        return std::abs(left - right) <= rounding();
    }

    /// An absolute allowance is for a whole call: one page fault for each byte would pass anything.
    [[nodiscard]] double absolute_allowance() const noexcept {
        return allowance->bound.value / (items_per_call != 0 ? items_per_call : 1);
    }

    /// The greatest figure that passes.
    [[nodiscard]] double ceiling(double recorded) const noexcept {
        return recorded + recorded * allowance->percent / 100 + absolute_allowance();
    }

    [[nodiscard]] std::string_view name() const noexcept {
        return std::string_view{identity}.substr(0, identity.find(" | "));
    }

    /// How a line about it starts.
    [[nodiscard]] scratch_string heading() const {
        return scratch_concat(
            {name(), ": ", allowance->text, items_per_call != 0 ? per_item_unit : "", ": "});
    }

    [[nodiscard]] scratch_string show(double amount) const {
        return counts_time(*counted) ? figure_with_unit(amount, true) : entry_figure(amount);
    }
};

/// The entries that a program's scopes stand for in full, so that any others have vanished.
struct baseline_family {
    std::string prefix;
    std::vector<std::string> suffixes; // see identity_suffix(); none for a single call

    [[nodiscard]] bool holds(std::string_view identity) const noexcept {
        return identity.substr(0, prefix.size()) == prefix &&
               std::find(suffixes.begin(), suffixes.end(), identity.substr(identity.find(" | "))) !=
                   suffixes.end();
    }

    /// Its entries in `file` that none of the figures has.
    [[nodiscard]] entry_list vanished(const baseline& file,
                                      const hidden_vector<baseline_figure>& figures) const {
        entry_list unseen;
        if (suffixes.empty()) return unseen;
        baseline_entries seen;
        for (const baseline_figure& found : figures) seen[found.identity];
        for (const baseline_entry* entry : file.entries.starting_with(prefix))
            if (holds(entry->identity) && seen.find(entry->identity) == nullptr)
                unseen.push_back(entry);
        return unseen;
    }
};

/// Where the baseline is, and what to do with it.
struct baseline_settings {
    std::string path = setting("PMC_BASELINE");
    std::string details_path = concat({path, ".details"});
    std::optional<bool> update = yes_or_no(setting_view("PMC_BASELINE_UPDATE"));

    [[nodiscard]] bool records() const noexcept { return update == true; }
    [[nodiscard]] bool compares() const noexcept { return update == false; }
};

PMC_DETAIL_END
