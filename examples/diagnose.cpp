// Prints what this machine offers and how to get the rest, then each event that it can count.
#include <pmc/group.hpp>

#include <cstdio>

int main() {
    std::printf("%s\nEvents that open here\n", pmc::diagnose().c_str());
    int others = 0;
    for (const std::string& name : pmc::event_names()) {
        const pmc::event_set events{name};
        const pmc::reading start = events.read();
        const pmc::count count = (events.read() - start)[name];
        if (count.quality() == pmc::quality::unavailable)
            ++others;
        else
            std::printf("  %-40s %s\n", name.c_str(), pmc::to_string(count.source()));
    }
    std::printf("%d more are known by name, but cannot be counted for this thread.\n", others);
}
