// Gives a report of many paths, each of which runs on two named threads.
//   usage: PMC_OUTPUT=FILE many_paths PATHS
#include <pmc/pmc.hpp>

#include <pthread.h>

#include <cstdlib>
#include <string>
#include <thread>

int main(int count, char** arguments) {
    if (count != 2) return 2;
    const long parents = std::strtol(arguments[1], nullptr, 10) / 10;
    for (const char* name : {"reader", "writer"})
        std::thread{[&] {
            pthread_setname_np(pthread_self(), name);
            for (long call = 0; call < 3 * parents; ++call) {
                const pmc::scope outer{"handler_" + std::to_string(call % parents)};
                for (int step = 0; step < 9; ++step)
                    const pmc::scope inner{"step_" + std::to_string(step)};
            }
        }}.join();
}
