// Offers sampling to the process's scope runtime for as long as this module is loaded, and names
// the functions that were sampled inside scopes.
#pragma once

#include <pmc/detail/sampling/thread_sampler.hpp>

#include <map>

PMC_DETAIL_BEGIN

/// Whether a linker's symbol is of a function in pmc's namespace, or in its C interface.
inline bool is_own_symbol(std::string_view symbol) noexcept {
    if (symbol.substr(0, 2) != "_Z") return symbol.substr(0, 7) == "pmc_v3_";
    symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKRO"), symbol.size()));
    if (symbol.substr(0, 4) != "3pmc") return false;
    symbol.remove_prefix(std::min(symbol.find_first_not_of("0123456789", 4), symbol.size()));
    return symbol.substr(0, 2) == "v3";
}

class place_namer {
public:
    place_namer(const mapping_log& log, symbolizer& tables,
                const hidden_vector<code_module>& loaded,
                const std::vector<std::uintptr_t>& own_code)
        : log_(log), tables_(tables), loaded_(loaded), own_code_(own_code) {}

    /// Empty for pmc's own code.
    std::string name_of(const sampled_place& place) {
        if (place.address == sample_table::other_addresses) return "[beyond the limit]";
        const code_module* module = module_of(place);
        if (module == nullptr) return is_negative(place.address) ? "[kernel]" : "[unknown]";
        located_function found = tables_.function_of(place.address, module);
        const bool is_own =
            is_own_symbol(found.symbol) ||
            std::find(own_code_.begin(), own_code_.end(), found.start) != own_code_.end();
        return is_own ? "" : std::move(found.name);
    }

private:
    const code_module* module_of(const sampled_place& place) {
        const code_module* loaded = function_names::holder(loaded_, place.address);
        if (place.mapping == mapping_log::unknown) // as without /proc
            return log_.overflowed() && loaded != nullptr && !loaded->is_own_program ? nullptr
                                                                                     : loaded;
        if (place.mapping >= past_.size()) past_.resize(place.mapping + 1);
        code_module& past = past_[place.mapping];
        if (past.end == 0) past = module_from_the_past(log_[place.mapping]);
        // The loader knows more, such as the build id.
        const bool is_loaded =
            loaded != nullptr && log_.is_current(place.mapping) && loaded->path == past.path;
        return is_loaded ? loaded : &past;
    }

    const mapping_log& log_;
    symbolizer& tables_;
    const hidden_vector<code_module>& loaded_;
    const std::vector<std::uintptr_t>& own_code_;
    hidden_vector<code_module> past_; // by mapping, filled in when first needed
};

using samples_by_function = std::map<std::pair<u64, std::string>, u64>; // by path and name

inline samples_by_function name_samples(const scope_samples& shared,
                                        const std::vector<std::uintptr_t>& own_code) {
    samples_by_function functions;
    function_names::shared().with_tables(
        [&](symbolizer& tables, const hidden_vector<code_module>& loaded) {
            place_namer namer{shared.mappings, tables, loaded, own_code};
            shared.table.for_each([&](const sampled_place& place, u64 samples) {
                std::string name = namer.name_of(place);
                if (!name.empty()) functions[{place.path, std::move(name)}] += samples;
            });
        });
    return functions;
}

inline std::vector<std::string> sampling_notes(const sampling_choice& choice,
                                               const scope_samples& shared) {
    if (!choice.refusal.empty())
        return {concat({"PMC_SAMPLE sampled nothing: ", choice.refusal,
                        choice.refusal.back() == '?' ? "" : "."})};
    std::vector<std::string> notes = choice.notes;
    if (choice.unsampled_threads != 0)
        notes.push_back(concat(
            {"Threads that were not sampled: ", choice.unsampled_threads.load(), ". Cause: ",
             choice.last_error == ENOMEM
                 ? "no more memory could be locked for buffers; raise the limit with `ulimit -l`"
                 : explain_refusal(choice.sampled, choice.last_error),
             '.'}));
    if (shared.throttled != 0)
        notes.push_back(concat({"The functions' shares may be wrong: ", throttled_reason, '.'}));
    return notes;
}

#if PMC_DETAIL_HAS_PERF()
/// The functions of scope_sampling, which describes them.
struct sampling_service {
    static inline std::atomic<scope_samples*> shared{nullptr};
    static inline std::atomic<const sampling_choice*> newest{nullptr};

    static sampling_choice* choose(const char* setting, const char* events) noexcept {
        if (shared == nullptr) {
            pin_module(&shared);
            fork_mark::shared_word();
            auto* fresh = static_cast<scope_samples*>(map_memory(sizeof(scope_samples)));
            scope_samples* none = nullptr;
            if (!shared.compare_exchange_strong(none, fresh) && fresh != nullptr)
                unmap_memory(fresh, sizeof(scope_samples));
        }
        std::unique_ptr<sampling_choice> choice;
        const auto make = [&] {
            choice = std::make_unique<sampling_choice>();
            choose_sampling(*choice, setting, events);
        };
        if (shared == nullptr || !runs_within_memory(make)) return nullptr;
        choice->earlier = newest.exchange(choice.get());
        return choice.release();
    }

    static thread_sampler* begin_thread(sampling_choice* choice, descriptor_table* share) noexcept {
        if (!choice->refusal.empty()) return nullptr;
        void* memory = map_memory(sizeof(thread_sampler));
        auto* sampler = memory != nullptr ? new (memory) thread_sampler{*shared} : nullptr;
        const int error = sampler != nullptr ? sampler->open(*choice, share) : ENOMEM;
        if (error == 0) return sampler;
        if (sampler != nullptr) end_thread(sampler);
        choice->last_error = error;
        ++choice->unsampled_threads;
        return nullptr;
    }

    static const u64* word_to_watch(const thread_sampler* sampler) noexcept {
        return sampler->head();
    }
    static void collect(thread_sampler* sampler, u64 path, u64 until) noexcept {
        sampler->collect(path, until);
    }

    static void end_thread(thread_sampler* sampler) noexcept {
        sampler->~thread_sampler();
        unmap_memory(sampler, sizeof(thread_sampler));
    }

    static void forget() noexcept {
        scope_samples* all = shared;
        if (all == nullptr) return;
        all->table.forget_samples();
        all->lost = all->estimated = all->throttled = 0;
    }

    static bool report(const sampling_choice* choice, const sample_receiver* to) noexcept {
        const scope_samples& all = *shared;
        bool received = true;
        const auto send = [&] {
            for (const std::string& note : sampling_notes(*choice, all))
                received = received && to->note(to->context, note.c_str());
            if (!choice->refusal.empty()) return;
            const u64 estimated = all.estimated; // older kernels may not have told the loss yet
            received =
                received && to->summary(to->context, choice->sampled.name.c_str(),
                                        static_cast<u8>(choice->sampled.role), choice->period,
                                        std::max(all.lost.load(), estimated), estimated);
            for (const auto& [key, samples] :
                 name_samples(all, {to->own_code, to->own_code + to->own_functions}))
                received =
                    received && to->function(to->context, key.first, key.second.c_str(), samples);
        };
        return runs_within_memory(send) && received;
    }

    static constexpr scope_sampling table{choose,     begin_thread, word_to_watch, collect,
                                          end_thread, forget,       report};
};

// Before the constructors that have no priority, one of which starts the runtime.
[[gnu::constructor(102), gnu::used]] static void offer_sampling() noexcept {
    replace_if(this_process().sampling, nullptr, &sampling_service::table);
}

// The module can be unloaded until sampling is first used, which pins it.
[[gnu::destructor, gnu::used]] static void withdraw_sampling() noexcept {
    if (sampling_service::shared == nullptr)
        replace_if(this_process().sampling, &sampling_service::table, nullptr);
}
#endif

PMC_DETAIL_END
