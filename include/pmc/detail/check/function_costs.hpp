// Explains a count that is too high: in which functions it arose, and what may make it unsteady.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/check/findings.hpp>
#include <pmc/detail/check/limits.hpp>
#include <pmc/detail/check/measure/event_kinds.hpp>
#include <pmc/detail/check/measure/runs.hpp>
#include <pmc/detail/software/step_source.hpp>
#include <pmc/detail/symbols/symbolizer.hpp>

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>

PMC_DETAIL_BEGIN

// Adds up a call's counts by function.

struct function_cost {
    std::string name;
    double count = 0;
};

/// The heaviest first.
using function_costs = hidden_vector<function_cost>;

/// Replaces what stands between long pairs of brackets by "...".
inline std::string collapse_brackets(std::string_view name, char open, char close) {
    constexpr size_t longest_kept = 24; // "(anonymous namespace)" stays
    constexpr std::string_view keyword = "operator";
    std::string out;
    size_t depth = 0;
    size_t start = 0;
    for (size_t at = 0; at < name.size(); ++at) {
        // The signs in operator<< and in -> are no brackets.
        const size_t sign = name.find_last_not_of("<>=-", at) + 1;
        const bool is_operator = (sign >= keyword.size() && sign <= at && at - sign < 2 &&
                                  name.substr(sign - keyword.size(), keyword.size()) == keyword) ||
                                 (at > 0 && name.substr(at - 1, 2) == "->");
        if (!is_operator && name[at] == close && depth > 0 && --depth == 0 &&
            out.size() - start > longest_kept)
            out.replace(start, std::string::npos, "...");
        out.push_back(name[at]);
        if (!is_operator && name[at] == open && depth++ == 0) start = out.size();
    }
    return out;
}

/// A name that fits in a line, and that stays the same when the optimiser splits the function.
inline std::string short_function_name(std::string_view name) {
    name = name.substr(0, name.find(" [clone "));
    if (name.find_first_of("( ") == std::string_view::npos) name = name.substr(0, name.find('.'));
    return collapse_brackets(collapse_brackets(name, '<', '>'), '(', ')');
}

/// Symbol tables are slow to read, so they are kept for later checks.
struct known_symbols {
    symbolizer tables{hidden_vector<code_module>{}};
};

/// The counts of some code, added up by function.
class function_counts {
public:
    /// `callable` is the address of the function that the measurement called.
    function_counts(const hidden_vector<code_count>& blocks, u64 callable) {
        if (blocks.empty()) return;
        const hidden_vector<code_module> modules = loaded_modules();
        const locked_state<known_symbols> known;
        // By module first, so that the order of allocations does not depend on address
        // randomisation. Code outside all modules, such as a JIT compiler's, is one function at 0.
        std::map<std::pair<u64, u64>, std::vector<u64>> blocks_by_function;
        for (size_t at = 0; at < blocks.size(); ++at) {
            size_t module = 0;
            while (module < modules.size() && !modules[module].holds(blocks[at].address)) ++module;
            const u64 start = module == modules.size()
                                  ? 0
                                  : known->tables.start_of(blocks[at].address, modules[module]);
            blocks_by_function[{module, start}].push_back(at);
        }
        std::map<std::string, size_t> row_by_name;
        std::map<std::string, size_t> first_module; // by name
        for (const auto& [function, its_blocks] : blocks_by_function) {
            const auto [module, start] = function;
            std::string name = start == 0
                                   ? "code outside all modules"
                                   : name_of(known->tables, start, modules[module], callable);
            if (name != the_callable &&
                first_module.try_emplace(name, module).first->second != module)
                name += module_suffix(modules[module].path);
            const size_t row = row_by_name.try_emplace(name, rows_.size()).first->second;
            if (row == rows_.size()) rows_.push_back({std::move(name), {}});
            for (const u64 block : its_blocks) rows_[row].counts += blocks[block].counts;
        }
    }

    /// They add up to no more than `total`, from which the cost of measuring has been taken out.
    /// Empty for an event that was not counted in software.
    [[nodiscard]] function_costs of(const event& counted, double total) const {
        function_costs costs;
        if (!is_counted_in_software(counted)) return costs;
        double surplus = -total;
        for (const auto& [name, counts] : rows_) {
            costs.push_back({name, static_cast<double>(counts[software_event_of(counted)])});
            surplus += costs.back().count;
        }
        const auto give_up_surplus = [&](function_cost& cost) {
            const double given = std::clamp(surplus, 0.0, cost.count);
            cost.count -= given;
            surplus -= given;
        };
        const auto is_heavier = [](const function_cost& left, const function_cost& right) {
            return left.count != right.count ? left.count > right.count : left.name < right.name;
        };
        // The surplus is the cost of measuring, in the callable, and that of scopes, anywhere.
        for (function_cost& cost : costs)
            if (cost.name == the_callable) give_up_surplus(cost);
        sort_by(costs, is_heavier);
        for (function_cost& cost : costs) give_up_surplus(cost);
        erase_where(costs, [](const function_cost& cost) { return cost.count == 0; });
        sort_by(costs, is_heavier);
        return costs;
    }

    /// Without pmc's own functions.
    [[nodiscard]] function_costs of_program(const event& counted) const {
        function_costs costs = of(counted, std::numeric_limits<double>::infinity());
        erase_where(costs, [](const function_cost& cost) { return cost.name == the_callable; });
        return costs;
    }

private:
    static constexpr const char* the_callable = "the callable, with what is inlined into it";

    struct named_counts {
        std::string name;
        software_counts counts;
    };

    static std::string name_of(symbolizer& tables, u64 start, const code_module& module,
                               u64 callable) {
        const located_function found = tables.function_of(start, &module);
        const bool is_pmcs = found.name.find("pmc::") < found.name.find_first_of("(<") &&
                             found.name.find("::detail::") < found.name.find_first_of("(<");
        if (found.start == callable || is_pmcs) return the_callable;
        // A directory would differ from one runner to the next.
        std::string name = found.named ? short_function_name(found.name) + tables.suffix_of(found)
                                       : found.name.substr(found.name.rfind('/') + 1);
        std::replace_if(name.begin(), name.end(), is_space, ' ');
        return name;
    }

    hidden_vector<named_counts> rows_;
};

inline constexpr size_t functions_listed = 5;
inline constexpr const char* other_functions = "all other functions";

/// One right-aligned cell of a table.
inline scratch_string right_aligned(std::initializer_list<piece> text) {
    constexpr size_t width = 12;
    scratch_string padded = scratch_concat(text);
    return padded.insert(0, padded.size() < width ? width - padded.size() : 1, ' ');
}

/// The rows add up to `total`.
inline void list_heaviest(findings& out, const function_costs& costs, double total) {
    if (costs.empty()) return;
    out.note({right_aligned({"count"}), "  heaviest functions"});
    for (size_t at = 0; at < std::min(costs.size(), functions_listed); ++at) {
        out.note({right_aligned({number_text(costs[at].count, 2)}), "  ", costs[at].name});
        total -= costs[at].count;
    }
    if (total >= 0.005) out.note({right_aligned({number_text(total, 2)}), "  ", other_functions});
}

/// For a count that has no functions to list, says how to get them.
inline void advise_on_functions(findings& out, const event& counted, source from,
                                const char* with_stepping) {
    if (!is_user_instructions(counted) || from == source::step) return;
    out.note_once({"A PMU does not tell which functions ran the instructions. To see that, ",
                   PMC_DETAIL_COUNTS_IN_SOFTWARE() != 0
                       ? with_stepping
                       : "run the check on x86-64, or sample the call with <pmc/sampler.hpp>",
                   '.'});
}

/// Whether the callable's own module went through the first entry of its PLT, which only lazy
/// binding does. That entry starts with `push [rip + offset]`.
inline bool binds_lazily(const measured& result) {
    const symbolizer names;
    const code_module* own = names.module_of(result.callable);
    return own != nullptr &&
           std::any_of(result.by_address.begin(), result.by_address.end(), [&](const auto& block) {
               const auto* code = reinterpret_cast<const u8*>(block.address);
               return own->holds(block.address) && code[0] == 0xff && code[1] == 0x35;
           });
}

inline bool is_allocator(const function_cost& function) noexcept {
    const std::string_view name = function.name;
    const std::string_view last_word = name.substr(name.rfind('_') + 1);
    return last_word == "malloc" || last_word == "calloc" || last_word == "realloc" ||
           last_word == "free" || last_word == "cfree";
}

/// `blamed` is the function of `costs` that is most to blame.
inline void advise_on_allocator(findings& out, const function_costs& costs,
                                std::string_view blamed) {
    // In a stripped C library, the allocator's inner functions have no names.
    if ((is_allocator({std::string{blamed}}) || blamed.substr(0, 7) == "libc.so") &&
        std::any_of(costs.begin(), costs.end(), is_allocator))
        out.note_once({"What the allocator costs depends on what the program allocated earlier. To "
                       "leave it out, check steady-instructions and allocations."});
}

/// Says so if the dynamic linker ran enough instructions to account for the `excess`.
inline void advise_on_linker(findings& out, const measured& result, const event& counted,
                             double excess) {
    if (!is_user_instructions(counted)) return;
    if (static_cast<double>(result.in_linker) >= excess && result.in_linker != 0)
        out.note_once({result.in_linker,
                       (" of the instructions ran in the dynamic linker. To leave them out, check "
                        "steady-instructions"),
                       result.warmed_up ? "" : ", or set measure_options::warm_up",
                       binds_lazily(result) ? ", or link with -Wl,-z,now" : "", '.'});
}

PMC_DETAIL_END
