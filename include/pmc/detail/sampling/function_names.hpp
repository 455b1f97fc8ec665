// What pmc::function_at knows: the symbol tables read so far, and the modules that have gone, of
// which it learns by watching what each sampled thread loads.
#pragma once

#include <pmc/detail/sampling/records.hpp>
#include <pmc/detail/symbols/perf_map.hpp>
#include <pmc/detail/symbols/symbolizer.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>

PMC_DETAIL_BEGIN

/// False for any record but a PERF_RECORD_MMAP2.
inline bool read_mapping(const ring_record& record, code_mapping& mapping) noexcept {
    constexpr size_t path_at = 9;
    if (record.type != abi::record_mapping || record.words <= path_at) return false;
    mapping = {
        record[2], record[2] + record[3], record[4], record[6], calendar_nanoseconds(), true, false,
        {}};
    for (size_t at = 0; path_at + at < record.words && at < sizeof mapping.path / 8; ++at) {
        const u64 letters = record[path_at + at];
        std::memcpy(mapping.path + at * 8, &letters, 8);
    }
    mapping.path[sizeof mapping.path - 1] = '\0';
    return true;
}

/// Learns which code a thread loads and whether it starts other threads, also while sampling is
/// off. It has a buffer of its own, where a record that is lost cannot pass for a sample. It keeps
/// no descriptor. If the kernel refuses it, it sees nothing.
class thread_watch {
public:
    explicit thread_watch(int thread) noexcept {
        abi::attributes attributes;
        attributes.type = abi::type_software;
        attributes.config = abi::software_dummy;
        attributes.flags =
            abi::exclude_kernel | abi::exclude_hv | abi::report_mappings | abi::report_threads;
        const int opened = kernel.open(attributes, thread, -1, -1);
        if (opened < 0) return;
        buffer_.map(opened, std::max<size_t>(page_size(), 16 << 10));
        kernel.close(opened);
    }

    /// Calls `visit(const code_mapping&)` for each mapping since the last call, oldest first.
    template <class Visit>
    void drain(const Visit& visit) {
        code_mapping mapping{};
        record_reader records = buffer_.unread();
        may_have_forked_ = may_have_forked(); // which reads at least as far as `records`
        for (; !records.done(); buffer_.release(records))
            if (read_mapping(records.next(), mapping)) visit(mapping);
    }

    /// Whether the thread has started a thread or a process, or did so much that it may have.
    [[nodiscard]] bool may_have_forked() const noexcept {
        record_reader records = buffer_.unread();
        bool found =
            may_have_forked_ || (!records.done() && !records.has_room_for(sizeof(code_mapping)));
        while (!found && !records.done()) found = records.next().type == abi::record_fork;
        return found;
    }

private:
    sample_buffer buffer_;
    bool may_have_forked_ = false;
};

class function_names {
public:
    /// It is never destroyed, so that it works at exit. A fork child gets a new one, since a thread
    /// of the parent may have held the lock.
    static function_names& shared() {
        static std::atomic<function_names*> current{nullptr};
        function_names* names = current.load();
        if (names != nullptr && names->mark_.same_process()) return *names;
        std::unique_ptr<function_names> fresh{new function_names{names}};
        return current.compare_exchange_strong(names, fresh.get()) ? *fresh.release() : *names;
    }

    std::string name_of(u64 address) {
        const std::lock_guard<std::mutex> lock{mutex_};
        catch_up();
        const code_module* module = holder(loaded_, address);
        return name_in(address, module != nullptr ? module : holder(past_, address),
                       current_process_id());
    }

    std::string name_of(u64 address, int process) {
        hidden_vector<code_module> modules = mapped_modules(process); // anew, in case of exec
        const std::lock_guard<std::mutex> lock{mutex_};
        const auto is_it = [&](const other_process& one) { return one.id == process; };
        const auto known = std::find_if(others_.begin(), others_.end(), is_it);
        if (known != others_.end() && modules.empty()) modules = std::move(known->modules);
        erase_where(others_, is_it);
        if (others_.size() == most_remembered) erase_first(others_);
        others_.push_back({process, std::move(modules)});
        return name_in(address, holder(others_.back().modules, address),
                       process != 0 ? process : current_process_id());
    }

    /// Calls `use(symbolizer&, const hidden_vector<code_module>& loaded, const perf_map&)`.
    template <class Use>
    void with_tables(const Use& use) {
        const std::lock_guard<std::mutex> lock{mutex_};
        catch_up();
        generated_.catch_up(current_process_id());
        use(tables_, loaded_, generated_);
    }

    /// Remembers the modules that are loaded now, and those that a thread of this process loads
    /// for as long as its watch lives.
    void follow(const std::shared_ptr<thread_watch>& watch) {
        const std::lock_guard<std::mutex> lock{mutex_};
        catch_up();
        watches_.push_back(watch);
    }

    /// Drains a watch before it ends.
    void stop_following(const std::shared_ptr<thread_watch>& watch) noexcept {
        const std::lock_guard<std::mutex> lock{mutex_};
        runs_within_memory([&] { drain(*watch); });
        erase_where(watches_, [&](const auto& other) { return other.get() == watch.get(); });
    }

    /// For a watch that it follows, which another thread may be draining.
    bool may_have_forked(const thread_watch& watch) {
        const std::lock_guard<std::mutex> lock{mutex_};
        return watch.may_have_forked();
    }

    /// The last of the modules that holds the address, or null.
    static const code_module* holder(const hidden_vector<code_module>& modules,
                                     u64 address) noexcept {
        for (size_t at = modules.size(); at-- > 0;)
            if (modules[at].holds(address)) return &modules[at];
        return nullptr;
    }

private:
    static constexpr size_t most_remembered = 1024; // unloaded modules, and other processes

    struct other_process {
        int id;
        hidden_vector<code_module> modules;
    };

    explicit function_names(const function_names* parents) : parents_(parents) {}

    /// Some compilers put their code in a file in memory, which passes for a module.
    std::string name_in(u64 address, const code_module* module, int process) {
        if (module == nullptr || module->deleted) {
            generated_.catch_up(process);
            if (const std::string_view name = generated_.name_at(address); !name.empty())
                return std::string{name};
        }
        return tables_.name_of(address, module);
    }

    void catch_up() {
        const u64 changes = module_changes();
        if (changes == changes_ && !loaded_.empty()) return;
        for (const auto& watch : watches_) drain(*watch);
        loaded_ = loaded_modules();
        for (const code_module& module : loaded_) remember(module);
        changes_ = changes;
    }

    void drain(thread_watch& watch) {
        watch.drain([this](const code_mapping& mapping) {
            if (is_module(mapping)) remember(module_from_the_past(mapping));
        });
    }

    void remember(const code_module& module) {
        const auto replaced = [&](const code_module& old) {
            return old.start < module.end && module.start < old.end;
        };
        erase_where(past_, replaced);
        if (past_.size() == most_remembered) erase_first(past_);
        past_.push_back(module);
    }

    [[maybe_unused]] const function_names* parents_; // so that a leak checker can reach it
    fork_mark mark_;
    std::mutex mutex_;
    symbolizer tables_{hidden_vector<code_module>{}};
    perf_map generated_;
    u64 changes_ = 0;
    hidden_vector<code_module> loaded_;
    hidden_vector<code_module> past_; // oldest first; some may still be loaded
    hidden_vector<other_process> others_;
    hidden_vector<std::shared_ptr<thread_watch>> watches_;
};

PMC_DETAIL_END
