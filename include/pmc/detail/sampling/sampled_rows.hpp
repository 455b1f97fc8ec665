// Giving a snapshot's rows their samples, and the counts that those samples stand for.
#pragma once

#include <pmc/detail/abi/scope_sampling.hpp>
#include <pmc/detail/sampling/scope_choice.hpp>
#include <pmc/detail/snapshot/tally.hpp>

#include <map>

PMC_DETAIL_BEGIN

/// Counts go on while sampling is off, so each row's are divided into those with and without it.
struct sampling_history : sampling_state {
    /// What each row had counted at the last change: without sampling if that is on now, and
    /// otherwise with it.
    std::map<u64, u64> counts;
    std::map<u64, bool> partly_on;
    u64 generation = 0;                        // of those counts
    const sampling_history* earlier = nullptr; // so that a leak checker can reach them all

    /// Notes where the rows stand at the change.
    void mark(const profile_data& so_far, bool keeps_samples) {
        const std::vector<u64> keys = lasting_keys(so_far);
        for (size_t at = 0; at < keys.size(); ++at) {
            const path_row& row = so_far.rows[at];
            const sample_basis kept = keeps_samples ? row.basis : sample_basis{};
            counts[keys[at]] =
                is_on ? saturating_subtract(own_count(so_far, row), kept.count) : kept.count;
            if (kept.is_partly_on || (is_on && row.open.calls != 0)) partly_on[keys[at]] = true;
        }
        generation = so_far.generation;
    }

    /// False once the counts have been forgotten with sampling off.
    [[nodiscard]] bool bears_on(const profile_data& data) const noexcept {
        return is_on || generation == data.generation;
    }

    void set_bases(profile_data& data) const {
        const std::vector<u64> keys = lasting_keys(data);
        const bool is_marked = generation == data.generation;
        for (size_t at = 0; at < keys.size(); ++at) {
            path_row& row = data.rows[at];
            const auto found = counts.find(keys[at]);
            const u64 marked = is_marked && found != counts.end() ? found->second : 0;
            row.basis = {data.sampling.run,
                         is_on ? saturating_subtract(own_count(data, row), marked) : marked,
                         is_marked && partly_on.count(keys[at]) != 0};
        }
    }

private:
    /// For each row, a number that it has in every snapshot.
    static std::vector<u64> lasting_keys(const profile_data& data) {
        std::vector<u64> keys(data.rows.size());
        for (size_t at = 0; at < keys.size(); ++at) {
            const path_row& row = data.rows[at];
            keys[at] = hash_text(row.qualified_name.empty() ? row.name : row.qualified_name) ^
                       mix_bits(row.parent == no_parent ? 0 : keys[row.parent]);
        }
        return keys;
    }

    /// A row's self count of what is sampled, in the calls that were measured. 0 if it is unknown.
    [[nodiscard]] u64 own_count(const profile_data& data, const path_row& row) const noexcept {
        const auto index = static_cast<size_t>(choice->counted_event);
        if (index >= row.tallies.size()) return 0;
        const estimate self =
            estimate_of(row.tallies[index].self, row.tallies[index], data.statuses[index]);
        return static_cast<u64>(static_cast<double>(self.value) * self.share_of_calls);
    }
};

/// Gives each frame with samples to a function of its row. Two paths share a row if a task and a
/// scope have one name.
inline void give_frames_to_rows(const snapshot_to_complete& snapshot, profile_data& data) {
    std::map<std::pair<u64, u64>, size_t> places; // among a row's functions, by row and name
    for (u32 at = 0; at < data.sampling.frames.size(); ++at) {
        const sampled_frame& frame = data.sampling.frames[at];
        if (frame.samples == 0) continue;
        const size_t row = snapshot.row_of(snapshot.rows, frame.path);
        if (row >= data.rows.size()) continue; // the path is newer than the rows
        hidden_vector<function_samples>& functions = data.rows[row].functions;
        const auto [place, is_new] = places.try_emplace({row, frame.name}, functions.size());
        if (is_new) functions.push_back({data.sampling.names[frame.name]});
        functions[place->second].frames.push_back(at);
    }
    for (path_row& row : data.rows) add_up_functions(row.functions, row.basis, data.sampling);
}

PMC_DETAIL_END
