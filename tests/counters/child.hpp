// Tests that change their process for good run in a child.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <initializer_list>
#include <vector>

namespace helpers {

inline void expect(bool holds, const char* file, int line, const char* text) {
    if (holds) return;
    std::printf("%s:%d: failed in the child: %s\n", file, line, text);
    std::fflush(stdout);
    _exit(1);
}

/// Whether the child ran to its end.
template <class Body>
bool passes_in_child(const Body& body) {
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        body();
        syscall(SYS_exit_group, 0);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/// Gives the listed system calls one seccomp action, and all others another.
inline bool filter_calls(std::initializer_list<unsigned> calls, unsigned listed, unsigned others) {
    std::vector<sock_filter> code{{BPF_LD | BPF_W | BPF_ABS, 0, 0, 0}};
    for (const unsigned call : calls) {
        code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call});
        code.push_back({BPF_RET | BPF_K, 0, 0, listed});
    }
    code.push_back({BPF_RET | BPF_K, 0, 0, others});
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

inline bool refuse_perf(int error) {
    return filter_calls({SYS_perf_event_open}, SECCOMP_RET_ERRNO | static_cast<unsigned>(error),
                        SECCOMP_RET_ALLOW);
}

/// From here on, any system call but a sleep, an exit or a return from a signal ends the child.
inline bool forbid_system_calls() {
    return prctl(PR_SET_DUMPABLE, 0) == 0 &&
           filter_calls({SYS_nanosleep, SYS_exit_group, SYS_rt_sigreturn}, SECCOMP_RET_ALLOW,
                        SECCOMP_RET_KILL_PROCESS);
}

inline bool has_seccomp() {
    return passes_in_child([] { _exit(refuse_perf(1) ? 0 : 1); });
}

/// Preemption may cost a child one read() to catch up, but not twenty children in a row.
template <class Body>
bool passes_in_some_child(const Body& body) {
    for (int turn = 0; turn < 20; ++turn)
        if (passes_in_child(body)) return true;
    return false;
}

} // namespace helpers

/// CHECK, for a child.
#define EXPECT(...) helpers::expect((__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)
