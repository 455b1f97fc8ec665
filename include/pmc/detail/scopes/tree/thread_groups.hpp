// The call trees of many threads, added up by thread name. It calls no allocator, so a thread can
// end when memory has run out.
#pragma once

#include <pmc/detail/scopes/tree/tree_merge.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_thread_names = 256;
/// The paths of all thread names but the one that has the most.
inline constexpr size_t max_split_paths = 32'768;
inline constexpr thread_name other_threads{"(other threads)"};

/// For each event, the best source that any thread had, and the error of one that had none.
struct event_sources {
    source sources[max_events + 1] = {};
    int errors[max_events + 1] = {};
    bool has_moved[max_events + 1] = {};
    int limit_reached = 0;
    u64 threads_at_limit = 0;

    void add(const counter_bank& bank, const bool* moved) noexcept {
        for (size_t index = 0; index < bank.event_count(); ++index) {
            has_moved[index] = has_moved[index] || load(moved[index]);
            const source from = bank.source_of(index);
            if (from == source::none)
                errors[index] = bank.error_of(index);
            else if (sources[index] == source::none || from < sources[index])
                sources[index] = from;
        }
        if (bank.limit_reached() == 0) return;
        limit_reached = bank.limit_reached();
        ++threads_at_limit;
    }
};

class thread_groups {
public:
    /// Threads that have one name and the same columns.
    struct group {
        group* next = nullptr;
        thread_name name;
        u64 threads = 0;
        call_tree tree;
    };

    event_sources events;
    unrecorded_calls unrecorded; // beside those of the trees
    size_t path_limit = 4 * max_paths;
    bool gave_up_names = false;
    bool ran_out_of_memory = false;

    thread_groups() noexcept = default;
    thread_groups(const thread_groups&) = delete;
    thread_groups& operator=(const thread_groups&) = delete;
    ~thread_groups() {
        while (first_ != nullptr) destroy_mapped(std::exchange(first_, first_->next));
    }

    /// In the order in which they were first added to.
    [[nodiscard]] const group* first() const noexcept { return first_; }

    /// The path that has this hash in any group, or null.
    [[nodiscard]] const path* find_path(u64 hash) const noexcept {
        for (const group* each = first_; each != nullptr; each = each->next)
            if (const path* found = each->tree.find(hash)) return found;
        return nullptr;
    }

    [[nodiscard]] size_t paths() const noexcept {
        size_t sum = 0;
        for (const group* each = first_; each != nullptr; each = each->next)
            sum += each->tree.size();
        return sum;
    }

    /// Where there is no room for both, the totals keep their calls and the thread loses its name.
    void add(const thread_name& name, u64 threads, const call_tree& tree) noexcept {
        if (tree.first() == nullptr) return detail::add(unrecorded, tree.unrecorded);
        const group* own = find(name, tree);
        size_t growth = 0;
        for (const path* place = tree.first(); place != nullptr; place = place->next)
            growth += own == nullptr || own->tree.find_same(*place) == nullptr ? 1 : 0;

        size_t names = 0;
        size_t largest = growth + (own == nullptr ? 0 : own->tree.size());
        bool has_other_names = false;
        for (const group* each = first_; each != nullptr; each = each->next) {
            largest = std::max(largest, each->tree.size());
            if (same(each->name, name)) continue;
            has_other_names = true;
            names += find_name(each->name) == each ? 1 : 0;
        }
        const bool is_full = has_other_names && paths() + growth > path_limit;
        const bool fits = growth == 0 || !has_other_names ||
                          (paths() + growth - largest <= max_split_paths &&
                           (names < max_thread_names || find_name(name) != nullptr));
        if (is_full) give_up_names();
        gave_up_names = gave_up_names || is_full || !fits;
        add_as(fits && !is_full ? name : other_threads, threads, tree);
    }

private:
    static bool same(const thread_name& left, const thread_name& right) noexcept {
        return std::strcmp(left.text, right.text) == 0;
    }

    [[nodiscard]] const group* find_name(const thread_name& name) const noexcept {
        const group* each = first_;
        while (each != nullptr && !same(each->name, name)) each = each->next;
        return each;
    }

    [[nodiscard]] group* find(const thread_name& name, const call_tree& like) const noexcept {
        group* each = first_;
        while (each != nullptr &&
               (!same(each->name, name) || each->tree.layout.identity != like.layout.identity))
            each = each->next;
        return each;
    }

    void add_as(const thread_name& name, u64 threads, const call_tree& tree) noexcept {
        group* sum = find(name, tree);
        if (sum == nullptr) sum = make_group(name, tree.layout);
        if (sum == nullptr) {
            ran_out_of_memory = true;
            for (const path* place = tree.first(); place != nullptr; place = place->next)
                unrecorded.out_of_memory += place->calls + place->recursive_calls;
            return detail::add(unrecorded, tree.unrecorded);
        }
        sum->threads += threads;
        sum->tree.limit_paths(path_limit - std::min(path_limit, paths() - sum->tree.size()));
        if (!tree_merge{sum->tree, tree, nullptr}.run()) ran_out_of_memory = true;
    }

    group* make_group(const thread_name& name, const column_layout& layout) noexcept {
        auto* made = make_mapped<group>(map_unforked_memory);
        if (made == nullptr) return nullptr;
        made->name = name;
        made->tree.layout = layout;
        if (!made->tree.set_up()) {
            destroy_mapped(made);
            return nullptr;
        }
        group** end = &first_;
        while (*end != nullptr) end = &(*end)->next;
        return *end = made;
    }

    void give_up_names() noexcept {
        group* named = nullptr;
        for (group** link = &first_; *link != nullptr;) {
            group* each = *link;
            if (same(each->name, other_threads)) {
                link = &each->next;
                continue;
            }
            *link = std::exchange(each->next, named);
            named = each;
        }
        while (named != nullptr) {
            add_as(other_threads, named->threads, named->tree);
            destroy_mapped(std::exchange(named, named->next));
        }
    }

    group* first_ = nullptr;
};

PMC_DETAIL_END
