// Prints what function_at says, for programs_test.py.
//   names [DEBUG_ROOT]       a static function, at its start and one byte in
//   names spin               only works, for another program to sample
//   names plugin PATH [NEW]  the hottest function of a plugin that is unloaded, and replaced by NEW
//   names stub               the stub that calls getppid, on x86-64
//   names chains [cut]       takes call chains, for which pmc may give a warning
#include "work.hpp"

#include <pmc/detail/os/system_files.hpp>
#include <pmc/sampler.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <map>

[[gnu::noinline]] static void hot() { spin_for(40'000); }

// Where it is no frame pointer, the register holds any value at all.
[[gnu::noinline]] static void hot_without_frame() {
#if defined(__x86_64__)
    asm volatile(
        "push %%rbp; xor %%ebp, %%ebp; mov $200000000, %%ecx; 1: dec %%ecx; jnz 1b; pop %%rbp" ::
            : "rcx", "cc");
#endif
}

int main(int count, char** arguments) {
    const std::string mode = count > 1 ? arguments[1] : "";
    if (mode == "spin") {
        hot();
    } else if (mode == "plugin") {
        pmc::sampler sampler{"cpu-clock"};
        void* plugin = dlopen(arguments[2], RTLD_NOW);
        sampler.start();
        reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
        sampler.stop();
        dlclose(plugin);
        if (count > 3 && std::rename(arguments[3], arguments[2]) != 0) return 1;
        std::map<std::string, int> found;
        sampler.drain([&](const pmc::sample& sample) { ++found[pmc::function_at(sample.ip())]; });
        const auto fewer = [](const auto& one, const auto& other) {
            return one.second < other.second;
        };
        if (!found.empty())
            std::puts(std::max_element(found.begin(), found.end(), fewer)->first.c_str());
#if defined(__x86_64__)
    } else if (mode == "stub") {
        std::uintptr_t stub = 0;
        asm("lea getppid@PLT(%%rip), %0" : "=r"(stub));
        std::puts(pmc::function_at(stub + 1).c_str());
#endif
    } else if (mode == "chains") {
        pmc::sampler_options options;
        options.call_chain = true;
        pmc::sampler sampler{"cpu-clock", {}, options};
        sampler.start();
        count > 2 ? hot_without_frame() : hot();
        std::printf("%zu\n", sampler.drain([](const pmc::sample&) {}));
    } else {
        pmc::detail::system_root = mode.c_str();
        const auto start = reinterpret_cast<std::uintptr_t>(&hot);
        std::printf("%s\n%s\n", pmc::function_at(start).c_str(),
                    pmc::function_at(start + 1).c_str());
    }
}
