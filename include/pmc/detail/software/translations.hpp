// Finds the translation of an address, making it on first use, and keeps the cache current.
#pragma once

#include <pmc/detail/software/cpu.hpp>
#include <pmc/detail/software/library_calls.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

struct translation_options {
    counters kept;
    software_event_set wanted;
    known_functions functions;
    u32 most_blocks = code_cache::usual_blocks;
    heap_ledger* heap = nullptr;  // for peak-heap
    bool also_by_address = false; // beside running totals
};

/// It starts out as zeroed memory. The functions that return a translation's address return 0 if
/// there can be none, and refusal() then says why.
class translations {
public:
    code_cache cache;
    gates ways_out;
    landmarks places;
    library_calls calls;
    model* simulation; // null unless one of its events is wanted

    bool open(const translation_options& options, gates::handler handle,
              gates::return_handler handle_return, void* self) noexcept {
        options_ = options;
        const bool is_one_call = options.kept == counters::for_each_block;
        places.locate(options.functions, is_one_call);
        if (!cache.map(options.most_blocks) || !regions_.read(0)) return false;
        cache.make_room();
        calls.open(places, options.wanted, is_one_call || options.also_by_address,
                   cache.variables->totals, cache.faults, options.heap);
        ways_out.build(cache, handle, handle_return, self);
        if ((options.wanted & model_events) != 0) add_model();
        return true;
    }

    /// For a thread that is not in translated code. Without memory, there is still no model.
    PMC_DETAIL_BARE void add_model() noexcept {
        options_.wanted |= model_events;
        calls.simulation = simulation = model::open(cache.variables->trace, cache.faults,
                                                    options_.kept == counters::for_each_block);
        if (cache.blocks.size != 0) clear();
    }

    PMC_DETAIL_BARE void close() const noexcept {
        if (simulation != nullptr) simulation->close();
        cache.unmap();
        calls.sites.unmap();
    }

    [[nodiscard]] PMC_DETAIL_BARE bool has_whole_model() const noexcept {
        return simulation != nullptr && simulation->is_whole();
    }

    /// With counters::running_totals, puts the model's events among them.
    PMC_DETAIL_BARE void read_model() noexcept {
        if (!has_whole_model()) return;
        software_counts now;
        for (u64& value : now.values) value = 0;
        add_up(now);
        cycle_estimator{}.set_model_events(cache.variables->totals, now,
                                           simulation->sites().items[0].counts);
    }

    [[nodiscard]] PMC_DETAIL_BARE const translation_options& options() const noexcept {
        return options_;
    }
    [[nodiscard]] PMC_DETAIL_BARE step_end refusal() const noexcept { return refusal_; }

    PMC_DETAIL_BARE u64 find(u64 address, context runs_in, const saved_registers& now) noexcept {
        const u64 known = cache.find(address, runs_in);
        if (known != 0) return known;
        make_room();
        return translate(address, runs_in, now);
    }

    /// From now on the branch goes there without the translator.
    PMC_DETAIL_BARE u64 link(const block_exit& exit, const saved_registers& now) noexcept {
        const u64 target = exit.target;
        const context runs_in = exit.runs_in;
        if (!make_room()) return find(target, runs_in, now);
        const u64 found = cache.find(target, runs_in);
        if (found == 0 && writer(runs_in).fall_through(exit))
            return translate_or_clear(target, runs_in, now);
        const u64 code = found != 0 ? found : translate(target, runs_in, now);
        if (code != 0) writer(runs_in).link(exit, code);
        return code;
    }

    PMC_DETAIL_BARE u64 link_indirect(u64 target, context runs_in,
                                      const saved_registers& now) noexcept {
        make_room();
        writer(runs_in).write_branch_target(target);
        const u64 known = cache.find(target, runs_in);
        if (known == 0) return translate_or_clear(target, runs_in, now);
        writer(runs_in).write_jump_to_code(known);
        return known;
    }

    /// Translates a block anew, and leads the branches to its old translation there.
    PMC_DETAIL_BARE u64 replace(const block_exit& exit, const saved_registers& now) noexcept {
        constexpr u32 longest_chain = 512; // of jumps from one version to the next
        const u64 target = exit.target;
        const context runs_in = exit.runs_in;
        if (++replaced_ % longest_chain == 0) clear();
        if (replaced_ % longest_chain == 0 || !make_room()) return find(target, runs_in, now);
        const u64 code = translate(target, runs_in, now);
        if (code != 0) writer(runs_in).supersede(exit, code);
        return code;
    }

    /// For exit_kind::once. The program's own translation of the function follows that exit.
    PMC_DETAIL_BARE u64 enter_once(const block_exit& exit, const saved_registers& now) noexcept {
        if (!places.is_static_flag(now.first_argument())) return cache.gates + exit.branch_end;
        cache.variables->call.floor = now.stack_pointer();
        cache.variables->call.return_address = now.return_address();
        return find(exit.target, left_out, now);
    }

    /// For a system call that unmaps these addresses, or maps something over them.
    PMC_DETAIL_BARE void before_unmapping(u64 start, u64 size) noexcept {
        if (regions_.forget(start, size, mutability::writable)) clear();
    }

    /// A JIT compiler does this all the time, and its blocks check themselves.
    PMC_DETAIL_BARE void before_protecting(u64 start, u64 size) noexcept {
        if (regions_.forget(start, size, mutability::fixed)) clear();
    }

    /// Adds what has been counted so far. With counters::running_totals, it costs the same each
    /// time.
    PMC_DETAIL_BARE void add_up(software_counts& totals) const noexcept {
        const cache_variables& kept = *cache.variables;
        totals += kept.totals;
        if (options_.kept == counters::for_each_block) return add_blocks_to(totals);
        totals[software_event::steady_instructions] += kept.instructions[in_program];
        totals[software_event::instructions] +=
            kept.instructions[in_program] + kept.instructions[left_out];
    }

    /// With counters::for_each_block, or also_by_address.
    PMC_DETAIL_BARE void add_block_to(software_counts& totals, const block& each) const noexcept {
        const u64 instructions = each.runs * each.instructions;
        totals[software_event::instructions] += instructions;
        if (places.in_linker(each.address))
            totals[software_event::linker_instructions] += instructions;
        if (each.runs_in == in_program)
            totals[software_event::steady_instructions] += instructions + each.charged;
    }

    /// False if there were too many blocks to keep the count of each.
    [[nodiscard]] bool has_all_blocks() const noexcept { return !has_retired_; }

private:
    PMC_DETAIL_BARE block_writer writer(context runs_in) noexcept {
        return {cache, ways_out, options_.kept, options_.also_by_address, runs_in, simulation};
    }

    /// False if that took clearing the cache.
    PMC_DETAIL_BARE bool make_room() noexcept {
        if (cache.make_room()) return true;
        clear();
        return false;
    }

    PMC_DETAIL_BARE void clear() noexcept {
        cache.clear_code(gates::fixed_exits);
        ways_out.clear_branch_tables();
        if (cache.blocks.size > cache.blocks.capacity / 4 * 3) {
            if (options_.kept == counters::for_each_block) add_blocks_to(cache.variables->totals);
            has_retired_ = true;
            cache.blocks.size = 0;
        }
        cache.make_room();
    }

    PMC_DETAIL_BARE void add_blocks_to(software_counts& totals) const noexcept {
        for (u32 at = 0; at < cache.blocks.size; ++at) add_block_to(totals, cache.blocks.items[at]);
    }

    /// For a block that the code before it runs into, and that code is useless without.
    PMC_DETAIL_BARE u64 translate_or_clear(u64 address, context runs_in,
                                           const saved_registers& now) noexcept {
        const u64 code = translate(address, runs_in, now);
        if (code == 0) clear();
        return code;
    }

    PMC_DETAIL_BARE u64 translate(u64 address, context runs_in,
                                  const saved_registers& now) noexcept {
        const code_region* const region = regions_.find(address);
        refusal_ = step_end::unknown_code;
        if (region == nullptr) return 0;
        const u64 code = cache.code_end;
        const known_function& function =
            places.entry_at(address, binds_lazily(address, region->readable_end - address));
        const bool asks_for_flag =
            runs_in == in_program && function.kind == function_kind::runs_once_for_flag;
        if (runs_in == in_program && function.kind >= function_kind::linker && !asks_for_flag) {
            writer(runs_in).write_entry(address, function, calls.follows(function.kind));
            return code;
        }
        refusal_ = source_.read(address, *region, now);
        if (refusal_ != step_end::running) return 0;
        source_.is_counted = !places.in_vdso(address);
        if (asks_for_flag) {
            writer(runs_in).write_jump_to_code(
                ways_out.add_exit(exit_kind::once, address, runs_in));
            cache.exits.items[cache.exits.size - 1].branch_end = cache.offset_of(cache.code_end);
        }
        if (function.kind == function_kind::forwards) writer(runs_in).write_forwarder_entry();
        if (function.kind == function_kind::releases_guard) writer(runs_in).write_guard_release();
        writer(runs_in).write(source_);
        cache.blocks.items[cache.blocks.size - 1].code = cache.offset_of(code);
        return code;
    }

    code_regions regions_;
    source_block source_;
    bool has_retired_;
    u32 replaced_;
    translation_options options_;
    step_end refusal_;
};

PMC_DETAIL_END
#endif
