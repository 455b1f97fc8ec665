// PMC_REPORT_SIGNALS: handlers that ask the report thread for a report, and then do whatever the
// signal would have done without pmc.
//
// The host may install its own handler at any time, and that may call the one that it replaced. So
// pmc wraps each handler that it finds in a different function of its own, a layer. Only the layer
// that is installed asks for a report, and each passes the signal on to the handler that it wraps.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/events/terms.hpp>
#include <pmc/detail/os/signal_handlers.hpp>
#include <pmc/detail/report/output/output_file.hpp>
#include <pmc/detail/runtime/report_thread.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_signal_layers = 6;

struct report_signal {
    const char* name;
    int number;
    bool is_wanted = false;
    size_t layers = 0;
    struct sigaction wrapped[max_signal_layers] = {}; // never changed once in use
};

inline report_signal report_signals[] = {{"INT", SIGINT}, {"TERM", SIGTERM}, {"USR1", SIGUSR1}};

/// A signal that is to end the process once the report is written, or 0.
inline std::atomic<int> fatal_signal{0};
/// Set by an INT or TERM that the host handles, after which it is likely to exit.
inline std::atomic<bool> is_asked_to_stop{false};

inline void restore_default_action(int number) noexcept {
    struct sigaction action {};
    action.sa_handler = SIG_DFL;
    ::sigaction(number, &action, nullptr);
}

/// Returns only in a process that the kernel shields from default actions: a container's first.
inline void end_process_by(int number) noexcept {
    sigset_t only;
    sigset_t earlier;
    sigemptyset(&only);
    sigaddset(&only, number);
    restore_default_action(number);
    ::pthread_sigmask(SIG_UNBLOCK, &only, &earlier);
    (void)std::raise(number);
    ::pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
    fatal_signal = 0;
}

/// The report thread ends the process. Waiting for that keeps this thread from running on. Where
/// waiting would be in the report's way, the handler returns, and the signal is sent again.
inline void report_then_end(int number) noexcept {
    static std::atomic<int> folds_interrupted{0};
    static std::atomic<int> waits_failed{0};
    const auto come_back_after = [&](long milliseconds) {
        return start_signal_timer(number, milliseconds, timer_kind::once_to_process) >= 0;
    };
    if (!reporter.is_running()) return end_process_by(number);
    fatal_signal = number;
    const recorder* own = own_log().current;
    const bool is_in_fold = own != nullptr && own->updates.is_in_update();
    if (is_in_fold && ++folds_interrupted < 20 && come_back_after(1))
        reporter.request();
    else if (!reporter.serve_handler() && (++waits_failed > 1 || !come_back_after(1000)))
        end_process_by(number);
}

inline void report_on_signal(int number, const struct sigaction& wrapped) noexcept {
    if (number == SIGUSR1) {
        if (reporter.is_running()) reporter.request();
    } else if (!is_handler(wrapped)) {
        report_then_end(number);
    } else if (reporter.is_running()) {
        is_asked_to_stop = true;
        reporter.serve_handler(); // first, since the host's handler may call _exit()
    }
}

using signal_handler = void (*)(int, siginfo_t*, void*);

/// Not noexcept, since the host's handler may throw or end its thread.
inline void handle_in_layer(size_t layer, signal_handler self, int number, siginfo_t* info,
                            void* context) {
    for (const report_signal& known : report_signals) {
        if (known.number != number) continue;
        const struct sigaction& wrapped = known.wrapped[layer];
        struct sigaction installed {};
        ::sigaction(number, nullptr, &installed);
        if (installed.sa_sigaction == self) {
            const errno_guard keep_errno;
            report_on_signal(number, wrapped);
            if ((static_cast<unsigned>(wrapped.sa_flags) & SA_RESETHAND) != 0 &&
                is_handler(wrapped))
                restore_default_action(number);
        }
        if (!is_handler(wrapped)) return;
        if ((wrapped.sa_flags & SA_SIGINFO) != 0)
            return wrapped.sa_sigaction(number, info, context);
        return wrapped.sa_handler(number);
    }
}

template <size_t Layer>
void signal_layer(int number, siginfo_t* info, void* context) {
    handle_in_layer(Layer, signal_layer<Layer>, number, info, context);
}

inline constexpr signal_handler signal_layers[max_signal_layers] = {
    signal_layer<0>, signal_layer<1>, signal_layer<2>,
    signal_layer<3>, signal_layer<4>, signal_layer<5>};

inline void wrap_handler(report_signal& known) noexcept {
    struct sigaction found {};
    ::sigaction(known.number, nullptr, &found);
    // An INT or TERM that is ignored ends nothing, and children must inherit that.
    if (found.sa_handler == SIG_IGN && known.number != SIGUSR1) return;
    size_t layer = known.layers;
    for (size_t used = 0; used < known.layers; ++used) {
        const struct sigaction& wrapped = known.wrapped[used];
        if (found.sa_sigaction == signal_layers[used]) return;
        if (found.sa_handler == wrapped.sa_handler && found.sa_flags == wrapped.sa_flags)
            layer = used;
    }
    if (layer == max_signal_layers) return;
    if (layer == known.layers) known.wrapped[known.layers++] = found;

    struct sigaction ours = found;
    ours.sa_sigaction = signal_layers[layer];
    const int kept_flags = SA_RESTART | SA_ONSTACK | SA_NODEFER;
    ours.sa_flags = SA_SIGINFO | (is_handler(found) ? found.sa_flags & kept_flags : SA_RESTART);
    struct sigaction replaced {};
    ::sigaction(known.number, &ours, &replaced);
    if (replaced.sa_handler != found.sa_handler) // the host has just installed another
        ::sigaction(known.number, &replaced, nullptr);
}

inline std::atomic<bool> is_wrapping_handlers{false};

/// Puts pmc's handlers back in front of any that the host has installed. Safe in a signal handler.
inline void wrap_report_signals() noexcept {
    if (is_wrapping_handlers.exchange(true)) return;
    for (report_signal& known : report_signals)
        if (known.is_wanted) wrap_handler(known);
    is_wrapping_handlers = false;
}

/// Reads a list such as "INT, sigterm". Returns whether it names any signal.
inline bool choose_report_signals(std::string_view list) {
    bool any = false;
    for (list = unquote(list); !list.empty();) {
        const std::string_view typed = list.substr(0, list.find_first_of(", \t"));
        list.remove_prefix(std::min(list.size(), typed.size() + 1));
        const std::string_view name = typed.substr(same_name(typed.substr(0, 3), "SIG") ? 3 : 0);
        bool is_known = typed.empty() || is_among(typed, "none off 0");
        for (report_signal& known : report_signals)
            if (same_name(name, known.name)) any = is_known = known.is_wanted = true;
        if (!is_known)
            complain({"PMC_REPORT_SIGNALS has '", typed, "', which is not INT, TERM or USR1"});
    }
    return any;
}

PMC_DETAIL_END
