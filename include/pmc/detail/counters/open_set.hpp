// The open counters behind an event_set or a group.
#pragma once

#include <pmc/detail/counters/lending.hpp>
#include <pmc/detail/counters/point_reader.hpp>
#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/os/settings.hpp>

#include <memory>
#include <vector>

PMC_DETAIL_BEGIN

/// Which of a hybrid machine's core types a CPU has: the others' events do not open on it.
inline size_t core_type_of_cpu(const event_list& list, const open_options& options) {
    for (size_t type = 0; type < list.core_types.size(); ++type) {
        perf_descriptor trial;
        const abi::attributes attributes = member_attributes(list, list.timekeeper, type, options);
        if (open_event(trial, list.timekeeper, attributes, placement_of(options)) != 0) continue;
        trial.close();
        return type;
    }
    return 0;
}

class open_set {
public:
    open_set(event_list events, open_options options)
        : list_(make_hidden_shared<const event_list>(std::move(events))),
          target_(with_own_id(options.target)) {
        const errno_guard keep_errno;
        options.syscall_only = options.syscall_only || forces_syscalls(setting("PMC_READ"));
        if (counts_cpu(options)) options.cpu_core_type = core_type_of_cpu(*list_, options);
        const auto plan = std::make_unique<group_plan>();
        make_plan(*plan, *list_, options);
        hidden_vector<std::unique_ptr<lent_group>> loans;
        if (options.may_borrow) loans = borrow_groups(*plan, options.pinned);
        if (target_.type() == target::kind::process)
            open_threads(*plan, options);
        else
            open_one(*plan, options);

        // A first read takes page faults and has to catch up, which no measured one should.
        std::vector<point> points(list_->events.size());
        for (int turn = 0; turn < 2; ++turn) read(points.data());
    }

    PMC_DETAIL_INLINE void read(point* out) const noexcept {
        if (PMC_DETAIL_UNLIKELY(readers_.size() > 1)) return read_all_threads(out);
        readers_.front()->read(out);
    }

    [[nodiscard]] const std::shared_ptr<const event_list>& list() const noexcept { return list_; }
    [[nodiscard]] pmc::target target() const noexcept { return target_; }
    [[nodiscard]] point_reader& reader() const noexcept { return *readers_.front(); }

private:
    void open_one(const group_plan& plan, const open_options& options) {
        readers_.push_back(std::make_unique<point_reader>());
        readers_.back()->bank.open(plan, options);
    }

    /// A process needs counters on each of its threads. The threads that those start inherit them.
    void open_threads(const group_plan& plan, open_options options) {
        std::vector<int> threads = list_threads(target_.id());
        if (threads.empty()) threads.push_back(target_.id()); // opening it will say what is wrong
        for (const int thread : threads) {
            options.target = target::process(thread);
            open_one(plan, options);
            bool has_gone = false;
            for (size_t index = 0; index < list_->events.size(); ++index)
                has_gone = has_gone || readers_.back()->bank.error_of(index) == ESRCH;
            if (has_gone && (readers_.size() > 1 || thread != threads.back())) readers_.pop_back();
        }
    }

    void read_all_threads(point* out) const noexcept {
        readers_.front()->read_by_syscall(out);
        point more[max_events + 1];
        for (size_t thread = 1; thread < readers_.size(); ++thread) {
            readers_[thread]->read_by_syscall(more);
            for (size_t index = 0; index < list_->events.size(); ++index) {
                point& sum = out[index];
                if (sum.status.source == source::clock) continue;
                sum.as_start = sum.as_end += more[index].as_end;
                sum.times.running += more[index].times.running;
                sum.times.gap += more[index].times.gap;
                if (more[index].status.error != 0) sum.status = more[index].status;
            }
        }
    }

    std::shared_ptr<const event_list> list_;
    pmc::target target_;
    hidden_vector<std::unique_ptr<point_reader>> readers_;
};

PMC_DETAIL_END
