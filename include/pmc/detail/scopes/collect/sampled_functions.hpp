// Adding what PMC_SAMPLE has found to a snapshot's rows.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/scopes/thread/append.hpp>

#include <unordered_map>

PMC_DETAIL_BEGIN

class function_collector {
public:
    /// The rows must be those of the groups.
    function_collector(const thread_groups& groups, profile_data& data) : data_(data) {
        std::unordered_map<std::string, size_t> by_name; // by parent and name
        for (size_t at = 0; at < data.rows.size(); ++at)
            by_name[concat({data.rows[at].parent, '/', data.rows[at].name})] = at;
        for (const thread_groups::group* each = groups.first(); each != nullptr; each = each->next)
            for (const path* place = each->tree.first(); place != nullptr; place = place->next) {
                const size_t parent = place->depth > 1 ? rows_[place->parent->hash] : no_parent;
                rows_[place->hash] = by_name[concat({parent, '/', place->name->text})];
            }
    }

    /// False if memory ran out.
    bool fetch(const sampling_session& session) {
        const auto address = [](auto* function) {
            return reinterpret_cast<std::uintptr_t>(function);
        };
        const entry_points& entry = *the_runtime.entry;
        const std::uintptr_t own_code[] = {
            address(load(entry.enter)),        address(load(entry.enter_named)),
            address(load(entry.enter_every)),  address(load(entry.leave)),
            address(load(entry.add_items)),    address(load(entry.tag_call)),
            address(check_then_append),        address(slow_path),
            address(load(session.last_append))};
        const sample_receiver receiver{this,         own_code,      std::size(own_code),
                                       take_summary, take_function, take_note};
        if (!session.service->report(session.choice, &receiver)) return false;
        for (path_row& row : data_.rows) rank_functions(row.functions);
        return true;
    }

private:
    static function_collector& collector_at(void* context) noexcept {
        return *static_cast<function_collector*>(context);
    }

    static bool take_summary(void* context, const char* event, u8 role, u64 period, u64 lost,
                             u64 estimated) noexcept {
        return runs_within_memory([&] {
            collector_at(context).data_.sampling = {event, static_cast<event_role>(role), period,
                                                    lost, estimated};
        });
    }

    static bool take_note(void* context, const char* sentence) noexcept {
        return runs_within_memory(
            [&] { append(collector_at(context).data_.notes.emplace_back(), {sentence}); });
    }

    static bool take_function(void* context, u64 path, const char* name, u64 samples) noexcept {
        return runs_within_memory([&] { collector_at(context).add(path, name, samples); });
    }

    /// Two paths share a row if a task and a scope have one name.
    void add(u64 path, const char* name, u64 samples) {
        const auto row = rows_.find(path);
        if (row == rows_.end()) return; // it began after the rows were taken
        hidden_vector<function_samples>& functions = data_.rows[row->second].functions;
        size_t& from_one = places_[concat({row->second, '/', name})];
        if (from_one == 0) {
            append(functions.emplace_back().name, {name});
            from_one = functions.size();
        }
        functions[from_one - 1].samples += samples;
    }

    profile_data& data_;
    std::unordered_map<u64, size_t> rows_;           // by the path's hash
    std::unordered_map<std::string, size_t> places_; // from 1, by row and function
};

/// False if memory ran out. It may also throw std::bad_alloc.
inline bool add_sampled_functions(const sampling_session& session, const thread_groups& groups,
                                  profile_data& data) {
    if (session.lacks_service)
        append(data.notes.emplace_back(),
               {"PMC_SAMPLE sampled nothing: add #include <pmc/sampler.hpp> to one "
                "file of the program."});
    return session.service == nullptr || function_collector{groups, data}.fetch(session);
}

PMC_DETAIL_END
