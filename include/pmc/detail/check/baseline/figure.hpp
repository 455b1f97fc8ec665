// A figure that is compared with a baseline's entry or recorded as one, and the entry's key.
#pragma once

#include <pmc/detail/check/baseline/format.hpp>
#include <pmc/detail/check/function_costs.hpp>
#include <pmc/detail/events/lookup.hpp>
#include <pmc/detail/os/system_files.hpp>

PMC_DETAIL_BEGIN

/// An event as the file has it. Each way to type a generic one, such as Faults:u, finds one entry.
inline std::string event_field(std::string_view typed) {
    std::string_view stem = typed;
    const u32 filters = take_modifiers(stem) & modifier::filters;
    generic_code code;
    const bool usual = (filters & ~modifier::user) == 0 && find_generic(stem, code);
    return usual ? generic_name(code) : escape_field(typed);
}

/// In the key of an event whose meaning has changed, so that its older entries are not compared.
inline constexpr std::string_view revision_word = " rev=2";

/// What must be the same for two counts to be comparable. `counted` is null for a number of calls.
/// Unlike a scope, a call leaves first uses out of its allocations.
inline std::string baseline_key(const char* build, const event* counted, source from,
                                bool is_of_call = false) {
    std::string key =
        concat({architecture, ' ', build, from == source::step ? " stepped" : " counted"});
    if (counted != nullptr && (is_event(*counted, software_event::steady_instructions) ||
                               (is_of_call && is_event(*counted, software_event::allocations))))
        key += revision_word;
    if (counted != nullptr && depends_on_cpu(*counted))
        append(key, {" cpu=", escape_field(describe_machine().cpu)});
    const std::string_view label = unquote(setting_view("PMC_BASELINE_KEY"));
    if (!label.empty()) append(key, {" label=", escape_field(label)});
    return key;
}

/// The identity that the entry had before its event's meaning changed, or nothing.
inline scratch_string outdated_identity(std::string_view identity) {
    const size_t word = identity.find(revision_word, without_key(identity).size());
    if (word == std::string_view::npos) return {};
    return scratch_string{identity}.erase(word, revision_word.size());
}

/// One event of a call or a scope, or the number of a scope's calls.
struct baseline_figure {
    const limit* allowance = nullptr;
    const event* counted = nullptr; // null for a number of calls
    const measured* call = nullptr; // null for a scope
    scratch_string identity;
    double value = 0;
    source from = source::none;
    std::string missing; // why `value` is at best a lower bound; empty if it is exact
    bool never_moved = false;
    function_costs functions;
    function_costs parts;  // of estimated-cycles
    const char* unit = ""; // such as " per item", if `value` is not for a whole call
    double units_per_call = 1;
    const void* test = nullptr; // the gated test, which may be run several times

    [[nodiscard]] bool is_exact() const noexcept { return missing.empty(); }
    [[nodiscard]] bool is_time() const noexcept {
        return counted != nullptr && counts_time(*counted);
    }
    [[nodiscard]] bool is_plain_instructions() const noexcept {
        return counted != nullptr && is_user_instructions(*counted);
    }

    /// The file leaves out decimals up to this.
    [[nodiscard]] double rounding() const noexcept { return value < 1 ? 1e-9 : 1e-6; }

    [[nodiscard]] bool same(double left, double right) const noexcept {
        return std::abs(left - right) <= rounding();
    }

    /// An absolute allowance is for a whole call: one page fault for each byte would pass anything.
    [[nodiscard]] double slack(const margin& side, double recorded) const noexcept {
        return recorded * side.percent / 100 + side.absolute.value / units_per_call;
    }

    // The greatest figure that passes, and the least.
    [[nodiscard]] double ceiling(double recorded) const noexcept {
        return recorded + slack(allowance->above, recorded);
    }
    [[nodiscard]] double floor(double recorded) const noexcept {
        return allowance->below ? std::max(recorded - slack(*allowance->below, recorded), 0.0) : 0;
    }

    [[nodiscard]] bool exceeds(double higher, double lower) const noexcept {
        return higher > ceiling(lower) + rounding();
    }

    /// Without a lower side, a gain is beyond the allowance if undoing it would be.
    [[nodiscard]] bool gains_on(double recorded, double measured) const noexcept {
        return allowance->below ? measured < floor(recorded) - rounding()
                                : exceeds(recorded, measured);
    }

    /// How a line about it starts.
    [[nodiscard]] scratch_string heading() const {
        return scratch_concat({name_in(identity), ": ", allowance->text, unit, ": "});
    }

    [[nodiscard]] scratch_string show(double amount) const {
        return is_time() ? number_with_unit(amount, true) : entry_number(amount);
    }
};

using figure_list = hidden_vector<baseline_figure>;

/// The entries that a program's scopes stand for. Empty for a single call.
struct program_entries {
    std::string prefix;
    std::vector<std::string> suffixes; // see identity_suffix()
    /// For each event, the functions of the whole run. These figures are only in the details,
    /// under the prefix and a second semicolon.
    figure_list whole_run;

    /// Those in `file` that none of the figures has.
    [[nodiscard]] entry_list absent_from(const figure_list& figures, const baseline& file) const {
        entry_list absent;
        if (suffixes.empty()) return absent;
        scratch_map<bool> present;
        for (const baseline_figure& found : figures) present[found.identity] = true;
        for (const baseline_entry* entry : file.starting_with(prefix)) {
            const std::string_view suffix = entry->identity.substr(name_in(entry->identity).size());
            if (present.find(entry->identity) == nullptr &&
                std::find(suffixes.begin(), suffixes.end(), suffix) != suffixes.end())
                absent.push_back(entry);
        }
        return absent;
    }
};

PMC_DETAIL_END
