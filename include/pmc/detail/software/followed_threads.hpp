// Translates other threads for the length of one call: those that it starts, and those that it is
// asked to invite. Each has a translator of its own, and a thread_link through which it is let go.
#pragma once

#include <pmc/detail/abi/task_calls.hpp>
#include <pmc/detail/os/thread_state.hpp>
#include <pmc/detail/software/translated_call.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <sys/socket.h>

PMC_DETAIL_BEGIN

/// Whether a signal could change the result of this system call: it would cut a transfer short, or
/// be taken for the signal that the thread is waiting for.
inline bool must_not_interrupt(const thread_wait& wait) noexcept {
    switch (wait.number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_recvmmsg:
    case SYS_rt_sigtimedwait: return true;
    case SYS_recvfrom: return (wait.arguments[3] & MSG_WAITALL) != 0;
    case SYS_recvmsg: return (wait.arguments[2] & MSG_WAITALL) != 0;
    default: return false;
    }
}

/// Whether a linked thread that sleeps like this is still in the system call that it was left in.
inline bool is_linked_wait(const thread_wait& wait) noexcept {
    return wait.return_address == reinterpret_cast<u64>(&pmc_v3_linked_wait) + system_call_size;
}

/// Where scopes and tasks enter pmc. On the calling thread, they pause the count instead.
inline hidden_vector<u64> scope_entry_points() {
    const entry_points* const runtime = find_runtime();
    if (runtime == nullptr || runtime->tasks == nullptr) return {};
    const task_calls& tasks = *static_cast<const task_calls*>(runtime->tasks);
    const auto starts_of = [](auto*... functions) {
        return hidden_vector<u64>{reinterpret_cast<u64>(functions)...};
    };
    return starts_of(load(runtime->enter), load(runtime->enter_every), load(runtime->add_items),
                     load(runtime->tag_call), runtime->leave, runtime->enter_named,
                     runtime->end_thread, tasks.begin_task, tasks.end_task, tasks.begin_stretch,
                     tasks.end_stretch, tasks.suspend, tasks.resume);
}

class followed_threads : thread_starter {
public:
    /// Without `counts_them`, a new thread leaves its translator at once.
    followed_threads(const translation_options& options, bool counts_them)
        : thread_starter{prepare_start}, options_(options), counts_them_(counts_them) {
        known_functions& functions = options_.functions;
        ignored_.insert(ignored_.end(), functions.ignored,
                        functions.ignored + functions.ignored_count);
        functions.ignored = ignored_.data();
        functions.ignored_count = ignored_.size();
    }
    followed_threads(const followed_threads&) = delete;
    followed_threads& operator=(const followed_threads&) = delete;

    ~followed_threads() {
        dismiss();
        // A thread that never came out may still run in any of them.
        while (newest_ != nullptr && !is_stuck_) {
            follower* const each = std::exchange(newest_, newest_->older);
            translator::closer{}(each->code);
            unmap_memory(each, sizeof *each);
        }
    }

    [[nodiscard]] thread_starter* starter() noexcept { return this; }
    [[nodiscard]] bool has_any() const noexcept { return newest_ != nullptr; }
    [[nodiscard]] const std::vector<int>& older_threads() const noexcept { return older_threads_; }

    /// A thread that begins to count itself has then finished, and does not spoil the result.
    void end_at_own_counting() noexcept { ends_at_own_counting_ = true; }

    /// Brings in those of the threads that a signal can reach. The signal is pmc's only meanwhile.
    void invite(const std::vector<int>& threads) {
        if (threads.empty() || is_anyone_else_counting()) return;
        store_release(inviting_process, &process_);
        // Debuggers let SIGURG pass, and it does nothing if it arrives late.
        const int choices[] = {SIGURG, SIGRTMAX - 2, SIGRTMAX - 3};
        const int* const signal =
            std::find_if(std::begin(choices), std::end(choices), [](int each) {
                return signal_loans::take_unused(each, accept_invitation);
            });
        if (signal == std::end(choices)) return;
        hidden_vector<follower*> invited;
        invited.reserve(threads.size());
        for (const int thread : threads)
            if (follower* const sent = send_invitation(thread, *signal)) invited.push_back(sent);
        const u64 deadline = clock_.now() + longest_wait;
        for (const follower* each : invited) await_answer(*each, *signal, deadline);
        signal_loans::restore_unused(*signal);
    }

    /// Returns when no thread needs its translator any more.
    void dismiss() {
        if (!fork_.same_process()) { // the threads are the parent's, and one may hold the lock
            is_stuck_ = newest_ != nullptr;
            return;
        }
        {
            const locked held{lock_};
            if (std::exchange(is_dismissed_, true) || newest_ == nullptr) return;
            for (const follower* each = newest_; each != nullptr; each = each->older)
                each->code->dismiss();
        }
        const u64 deadline = clock_.now() + longest_wait;
        for (follower* each = newest_; each != nullptr && !is_stuck_; each = each->older)
            while (!let_go(*each) && !(is_stuck_ = clock_.now() > deadline)) sleep_briefly();
        if (distorts_scopes_) atomic_add(runtime_->distorting_checks, -1);
        // Threads that sleep on do so in this module's code.
        static bool is_pinned = false;
        if (!exchange(is_pinned, true)) pin_module(&is_pinned);
    }

    /// After dismiss().
    void add_to(step_result& result, hidden_vector<code_count>& by_address) const {
        if (!counts_them_ || result.end != step_end::finished) return;
        if (is_stuck_) result.end = step_end::left_handler;
        for (const follower* each = newest_; each != nullptr && !is_stuck_; each = each->older) {
            if (!has_finished(*each)) result.end = each->code->end();
            const translations& code = each->code->code();
            code.add_up(result.counts);
            code.calls.report_gaps(result);
            if (!by_address.empty() && !add_counts_by_address(code, by_address)) by_address.clear();
        }
        if (result.end != step_end::finished) by_address.clear();
    }

    void add_models_to(hidden_vector<const model*>& models) const {
        for (const follower* each = newest_; each != nullptr && counts_them_; each = each->older)
            models.push_back(each->code->code().simulation);
    }

private:
    static constexpr u64 longest_wait = 5'000'000'000; // nanoseconds

    struct follower {
        translator* code;
        thread_link* link;
        follower* older;
        int invited_thread;
        thread_wait wait; // in which that was found
    };

    struct locked {
        explicit locked(bool& lock) noexcept : held(lock) {
            while (exchange(held, true)) yield_thread();
        }
        locked(const locked&) = delete;
        locked& operator=(const locked&) = delete;
        ~locked() { store_release(held, false); }
        bool& held;
    };

    static bool is_in_system_call(u64 state) noexcept { return state > thread_link::is_invited; }

    [[nodiscard]] bool has_finished(const follower& each) const noexcept {
        return each.code->end() == step_end::finished ||
               (ends_at_own_counting_ && each.code->end() == step_end::nested);
    }

    /// Such a thread has a translator already, and so may the threads that it has started.
    [[nodiscard]] bool is_anyone_else_counting() const noexcept {
        return load(process_.threads->listening_threads) > 1;
    }

    /// Null if there is no memory.
    [[nodiscard]] thread_link* take_link() const noexcept {
        thread_link*& newest = process_.threads->newest_link;
        for (thread_link* link = load_acquire(newest); link != nullptr; link = link->older)
            if (replace_if(link->thread, 0, -1)) return link;
        constexpr size_t batch = smallest_page / sizeof(thread_link);
        auto* const added = static_cast<thread_link*>(map_memory(smallest_page));
        if (added == nullptr) return nullptr;
        added->thread = -1;
        for (size_t at = 0; at + 1 < batch; ++at) added[at].older = &added[at + 1];
        do added[batch - 1].older = load_acquire(newest);
        while (!replace_if(newest, added[batch - 1].older, added));
        return added;
    }

    /// Scopes on a translated thread would count the translation, unless it ends at the first.
    void distort_scopes() noexcept {
        if (ends_at_own_counting_) return;
        if (runtime_ == nullptr || runtime_->distort_open_calls == nullptr) return;
        if (std::exchange(distorts_scopes_, true)) return;
        atomic_add(runtime_->distorting_checks, 1);
        runtime_->distort_open_calls();
    }

    /// Under the lock. Null if there is no memory.
    follower* add_follower() noexcept {
        std::unique_ptr<translator, translator::closer> code{translator::open(process_, options_)};
        auto* const added = static_cast<follower*>(code ? map_memory(sizeof(follower)) : nullptr);
        if (added == nullptr) return nullptr;
        thread_link* const link = take_link();
        if (link == nullptr) {
            unmap_memory(added, sizeof *added);
            return nullptr;
        }
        link->owner = added;
        code->use_link(*link);
        code->start_threads_with(this);
        code->begin();
        if (counts_them_)
            distort_scopes();
        else
            code->dismiss();
        return newest_ = new (added) follower{code.release(), link, newest_, 0, {}};
    }

    /// Under the lock. One whose thread has ended, so that memory does not grow with short threads.
    follower* reuse_follower() noexcept {
        for (follower* each = newest_; each != nullptr; each = each->older) {
            const u64 state = load_acquire(each->link->state);
            const bool is_free = state == thread_link::has_left
                                     ? has_finished(*each)
                                     : is_in_system_call(state) && each->code->is_exiting() &&
                                           load_acquire(each->link->state) == state;
            if (!is_free || each->code->is_starting() || each->invited_thread != 0) continue;
            if (model* const used = each->code->code().simulation) used->restart_cold();
            each->code->begin();
            return each;
        }
        return nullptr;
    }

    static translator* prepare_start(thread_starter* starter) noexcept {
        const errno_guard keep_errno;
        auto& self = *static_cast<followed_threads*>(starter);
        const locked held{self.lock_};
        if (self.is_dismissed_) return nullptr;
        follower* found = self.reuse_follower();
        if (found == nullptr) found = self.add_follower();
        if (found == nullptr) return nullptr;
        store(found->link->thread, -1);
        store_release(found->link->state, thread_link::in_translation);
        found->code->note_start();
        return found->code;
    }

    static bool can_take(const thread_state& thread, int signal) noexcept {
        return thread.exists && !thread.is_stopped &&
               (thread.blocked_signals & signal_bit(signal)) == 0;
    }

    /// The C library blocks all signals for a moment now and then, as when it starts a thread.
    [[nodiscard]] thread_state state_once_unblocked(int thread, int signal) const {
        constexpr u64 moment = 5'000'000; // of the thread's CPU time, in nanoseconds
        const u64 deadline = clock_.now() + longest_wait;
        const thread_state first = read_thread_state(thread);
        thread_state now = first;
        while (now.exists && !now.is_asleep && !can_take(now, signal) &&
               now.cpu_time - first.cpu_time < moment && clock_.now() < deadline) {
            sleep_briefly();
            now = read_thread_state(thread);
        }
        return now;
    }

    follower* send_invitation(int thread, int signal) {
        follower* added = nullptr;
        {
            const locked held{lock_};
            added = add_follower();
            if (added == nullptr) return nullptr;
            added->invited_thread = thread;
            store(added->link->state, thread_link::has_left);
        }
        const thread_state now = state_once_unblocked(thread, signal);
        if (!can_take(now, signal) || must_not_interrupt(now.wait)) return nullptr;
        added->wait = now.wait;
        store_release(added->link->state, thread_link::is_invited);
        store_release(added->link->thread, thread);
        ::syscall(SYS_tgkill, current_process_id(), thread, signal);
        return added;
    }

    void await_answer(const follower& invited, int signal, u64 deadline) {
        u64& state = invited.link->state;
        for (; load_acquire(state) == thread_link::is_invited; sleep_briefly()) {
            // The handler itself blocks the signal, but then it is no longer pending.
            const thread_state now = read_thread_state(invited.invited_thread);
            const bool is_pending = (now.pending_signals & signal_bit(signal)) != 0;
            const bool gives_up =
                !now.exists || (is_pending && !can_take(now, signal)) || clock_.now() > deadline;
            if (gives_up && replace_if(state, thread_link::is_invited, thread_link::has_left))
                return;
        }
        older_threads_.push_back(invited.invited_thread);
    }

    PMC_DETAIL_BARE static void accept_invitation(int, void*, void* context) noexcept {
        const thread_register& threads =
            *__atomic_load_n(&inviting_process, __ATOMIC_ACQUIRE)->threads;
        thread_link* const link = own_link(threads, thread_link::is_invited);
        u64 expected = thread_link::is_invited;
        if (link == nullptr ||
            !__atomic_compare_exchange_n(&link->state, &expected, thread_link::in_translation,
                                         false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            static constexpr thread_wait unknown{};
            const interrupted_thread too_late{context, unknown}; // but it gets no EINTR either
            return;
        }
        const follower& own = *static_cast<follower*>(link->owner);
        interrupted_thread thread{context, own.wait};
        if (__atomic_load_n(&threads.listening_threads, __ATOMIC_SEQ_CST) > 1)
            return own.code->leave_with(step_end::nested);
        if (!thread.enter(own.code->code().ways_out, *own.code->code().cache.variables))
            own.code->leave_with(step_end::unknown_code);
    }

    /// False if the thread is still in its translator's code.
    static bool let_go(const follower& each) {
        thread_link& link = *each.link;
        u64 state = load_acquire(link.state);
        if (state == thread_link::in_translation || each.code->is_starting()) return false;
        if (state == thread_link::has_left || each.code->is_exiting()) {
            if (load_acquire(link.state) != state) return false;
            store(link.state, thread_link::has_left);
            store_release(link.thread, 0);
        } else {
            // Cancellation, or a signal handler that jumps, takes a thread out of its system call.
            const thread_state now = read_thread_state(load(link.thread));
            const bool is_lost = !now.exists || (now.wait.number >= 0 && !is_linked_wait(now.wait));
            if (!replace_if(link.state, state, resume_untranslated())) return false;
            if (is_lost && !each.code->is_exiting()) each.code->end_with(step_end::left_handler);
        }
        each.code->end_with(step_end::finished);
        return true;
    }

    static inline const software_counting* inviting_process = nullptr;

    const software_counting& process_ = shared_counting();
    translation_options options_;
    hidden_vector<u64> ignored_ = scope_entry_points();
    const entry_points* runtime_ = find_runtime();
    bool distorts_scopes_ = false;
    bool counts_them_;
    bool ends_at_own_counting_ = false;
    bool lock_ = false;
    bool is_dismissed_ = false;
    bool is_stuck_ = false;
    follower* newest_ = nullptr;
    std::vector<int> older_threads_;
    fork_mark fork_;
    wall_clock clock_;
};

PMC_DETAIL_END
#endif
