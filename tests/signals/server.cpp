// A server that signals stop. It prints "ready" once 100 requests have ended.
//   usage: server HANDLER LOAD
//   HANDLER, for INT, TERM and USR1: none, flag, exit, exit-nodefer, _exit, once or chain
//   LOAD: sleep, scopes, malloc, malloc-locked, print, fork or thread-exit
#include <pmc/pmc.hpp>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

volatile std::sig_atomic_t is_stopping = 0;
struct sigaction earlier[NSIG];

void say(std::string_view line) {
    if (write(STDOUT_FILENO, line.data(), line.size()) < 0) _exit(1);
}

void stop_soon(int number) {
    say("handled\n");
    if (number != SIGUSR1) is_stopping = 1;
}

void call_earlier(int number, siginfo_t* info, void* context) {
    if ((earlier[number].sa_flags & SA_SIGINFO) != 0)
        earlier[number].sa_sigaction(number, info, context);
    stop_soon(number);
}

void install(std::string_view handler) {
    struct sigaction action {};
    if (handler == "flag") action.sa_handler = stop_soon;
    if (handler == "exit" || handler == "exit-nodefer") action.sa_handler = [](int) { exit(5); };
    if (handler == "exit-nodefer") action.sa_flags = SA_NODEFER;
    if (handler == "_exit") action.sa_handler = [](int) { _exit(6); };
    if (handler == "once") {
        action.sa_handler = [](int) { say("handled\n"); };
        action.sa_flags = static_cast<int>(SA_RESETHAND);
    }
    if (handler == "chain") {
        action.sa_sigaction = call_earlier;
        action.sa_flags = SA_SIGINFO;
    }
    if (handler != "none")
        for (const int number : {SIGINT, SIGTERM, SIGUSR1})
            sigaction(number, &action, &earlier[number]);
}

} // namespace

int main(int count, char** arguments) {
    if (count != 3) return 2;
    const std::string_view load = arguments[2];
    install(arguments[1]);
    if (load == "malloc-locked") std::thread{[] { pause(); }}.detach(); // malloc locks from now on
    if (load == "fork") {
        if (const pid_t child = fork(); child != 0) {
            int status = 0;
            waitpid(child, &status, 0);
            return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        }
    }
    if (load == "print" && std::freopen("/dev/null", "w", stderr) == nullptr) return 1;

    for (unsigned request = 0; is_stopping == 0; ++request) {
        if (request == 100) say("ready\n");
        if (request == 100 && load == "fork") (void)std::raise(SIGTERM);
        if (request == 100 && load == "thread-exit") pthread_exit(nullptr);
        PMC_SCOPE("request");
        if (load == "sleep" && request >= 100) usleep(1000);
        if (load == "print") (void)std::fprintf(stderr, "%u %f\n", request, 1.0 / (request + 1));
        if (load.find("malloc") != 0) continue;
        void* volatile memory = std::malloc(2000 + request % 50000);
        std::free(memory);
    }
    return 4;
}
