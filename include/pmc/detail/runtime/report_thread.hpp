// A thread that writes reports on a timer, and on behalf of signal handlers, which must not
// allocate or lock. It exists only if PMC_REPORT_EVERY or PMC_REPORT_SIGNALS is set, or once a
// handler has called exit().
#pragma once

#include <pmc/detail/os/signal_handlers.hpp>
#include <pmc/detail/scopes/thread/process_state.hpp>

#include <poll.h>
#include <semaphore.h>

#include <atomic>

PMC_DETAIL_BEGIN

class report_thread {
public:
    struct duties {
        void (*report)() noexcept;
        /// Returns the nanoseconds until it is to run again, or 0 to end the thread.
        u64 (*watch)() noexcept;
    };

    /// A fork child does not inherit the thread, and may start its own.
    bool start(duties given) noexcept {
        duties_ = given;
        requested_ = finished_ = 0;
        ::sem_init(&wake_, 0, 0);
        // The thread must take none of the host's signals, not even as it starts.
        sigset_t others;
        sigset_t earlier;
        sigfillset(&others);
        sigdelset(&others, deadline_signal());
        ::pthread_sigmask(SIG_BLOCK, &others, &earlier);
        pthread_t thread{};
        const bool started = ::pthread_create(&thread, nullptr, run, this) == 0;
        if (started) {
            ::pthread_getcpuclockid(thread, &cpu_clock_);
            ::pthread_detach(thread);
            process_ = ::getpid();
        }
        ::pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
        return started;
    }

    // The rest is safe in a signal handler.

    [[nodiscard]] bool is_running() const noexcept { return process_ == ::getpid(); }

    /// Returns a ticket to wait for. One report serves all the requests that came before it began.
    u32 request() noexcept {
        const u32 ticket = ++requested_;
        ::sem_post(&wake_);
        return ticket;
    }

    /// Requests a report and waits for it. The thread may need a lock that the interrupted code
    /// holds, so this gives up and returns false once the thread has used no CPU for two seconds,
    /// or after half a minute in all.
    bool serve_handler() noexcept {
        store_release(the_runtime.thread_awaiting_report, ask_thread_id());
        const u32 ticket = request();
        timespec last{};
        int still = 0;
        for (int waited = 0; !has_served(ticket) && still < 2000 && waited < 30'000; ++waited) {
            sleep_a_millisecond();
            timespec used{};
            ::clock_gettime(cpu_clock_, &used);
            still = used.tv_sec == last.tv_sec && used.tv_nsec == last.tv_nsec ? still + 1 : 0;
            last = used;
        }
        replace_if(the_runtime.thread_awaiting_report, ask_thread_id(), 0);
        return has_served(ticket);
    }

    void wait(u32 ticket) const noexcept {
        while (!has_served(ticket) && is_running()) sleep_a_millisecond();
    }

private:
    [[nodiscard]] bool has_served(u32 ticket) const noexcept { return finished_ >= ticket; }

    static void sleep_a_millisecond() noexcept {
        int earlier = 0;
        ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &earlier);
        ::poll(nullptr, 0, 1);
        ::pthread_setcancelstate(earlier, nullptr);
    }

    static void* run(void* object) noexcept {
        auto& self = *static_cast<report_thread*>(object);
        sigset_t all;
        sigfillset(&all);
        ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
        set_own_log(muted_log);
        store(the_runtime.report_thread_id, ask_thread_id());
        ::pthread_setname_np(::pthread_self(), "pmc-report");
        while (const u64 pause = self.duties_.watch()) {
            const u64 end = calendar_nanoseconds() + pause;
            const timespec until{static_cast<time_t>(end / 1'000'000'000),
                                 static_cast<long>(end % 1'000'000'000)};
            ::sem_timedwait(&self.wake_, &until);
            const u32 ticket = self.requested_;
            if (!self.has_served(ticket)) self.duties_.report();
            self.finished_ = ticket;
        }
        self.process_ = 0;
        return nullptr;
    }

    duties duties_{};
    sem_t wake_{};
    clockid_t cpu_clock_{};
    std::atomic<pid_t> process_{0}; // in which the thread runs
    std::atomic<u32> requested_{0};
    std::atomic<u32> finished_{0};
};

inline report_thread reporter;

PMC_DETAIL_END
