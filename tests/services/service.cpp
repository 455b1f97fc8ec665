// A service that takes the steps which its arguments name, in order.
#include <pmc/pmc.hpp>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

/// Each request takes at least a millisecond.
void serve(int requests) {
    for (; requests > 0; --requests) {
        PMC_SCOPE("request");
        PMC_SCOPE("query");
        usleep(1000);
    }
}

/// As in a program that has closed its standard streams, and then opens a file of its own.
bool open_data_as_descriptor_2() {
    close(STDERR_FILENO);
    return creat("data", 0600) == STDERR_FILENO && write(STDERR_FILENO, "DATA", 4) == 4;
}

bool log_both_streams() {
    const int log = creat("log", 0600);
    return dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0;
}

/// The child takes the steps that follow, and then the parent does.
bool fork_and_wait() {
    const pid_t child = fork();
    return child == 0 || waitpid(child, nullptr, 0) == child;
}

/// Until the test has done something, and closes stdin.
bool wait_for_test() { return write(STDOUT_FILENO, "\n", 1) == 1 && std::getchar() == EOF; }

bool take_step(const std::string& step, const std::string& value) {
    if (step == "chdir") return chdir(value.c_str()) == 0;
    if (step == "setenv") return setenv("PMC_OUTPUT", value.c_str(), 1) == 0;
    if (step == "unsetenv") return unsetenv("PMC_OUTPUT") == 0;
    if (step == "clearenv") return clearenv() == 0 && setenv("PATH", "/bin", 1) == 0;
    if (step == "daemon") return daemon(0, 1) == 0;
    if (step == "data") return open_data_as_descriptor_2();
    if (step == "dup2") return log_both_streams();
    if (step == "freopen") return std::freopen("log", "w", stderr) != nullptr;
    if (step == "fork") return fork_and_wait();
    if (step == "wait") return wait_for_test();

    pmc::options options;
    if (step == "serve") serve(std::stoi(value));
    if (step == "task") {
        const pmc::task::stretch running = pmc::task{"job"}.run();
        usleep(5000);
    }
    if (step == "output") options.output = value;
    if (step == "every") options.report_every = value;
    if (step == "labels") options.labels = value;
    if (options.output || options.report_every || options.labels) pmc::configure(options);
    return true;
}

} // namespace

int main(int count, char** arguments) {
    for (int at = 1; at < count; ++at) {
        const std::string typed = arguments[at];
        const std::size_t equals = typed.find('=');
        if (!take_step(typed.substr(0, equals), typed.substr(equals + 1))) return 1;
    }
}
