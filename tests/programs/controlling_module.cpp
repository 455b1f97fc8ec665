// A plugin that uses all that passes between modules.
#include <pmc/pmc.hpp>

extern "C" void start_again(const char* events) {
    pmc::options options;
    options.events = events;
    pmc::configure(options);
    pmc::reset();
}

extern "C" void make_calls() {
    {
        PMC_SCOPE("module");
    }
    const pmc::task task{std::string{"a task whose name needs the heap"}};
    const auto running = task.run();
}

/// Whether a snapshot has this many of each call, and this event.
extern "C" bool sees(unsigned calls, const char* event) {
    const pmc::profile seen = pmc::snapshot();
    return seen.at({"module"}).calls == calls &&
           seen.at({"a task whose name needs the heap"}).calls == calls &&
           seen.at({"module"}).total[event].value() &&
           pmc::render(seen, pmc::format::csv).find(event) != std::string::npos;
}
