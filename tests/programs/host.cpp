// Runs and unloads two plugins, and fails if the second opens descriptors. With WITH_SCOPES it
// also has scopes and a linked library; without, it knows nothing of pmc.
#ifdef WITH_SCOPES
#include <pmc/scope.hpp>
extern "C" void library();
#endif

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void* run_plugin(void* name) {
    char path[64];
    std::snprintf(path, sizeof path, "./lib%s.so", static_cast<const char*>(name));
    void* plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) std::abort();
    reinterpret_cast<void (*)()>(dlsym(plugin, static_cast<const char*>(name)))();
    dlclose(plugin);
    return nullptr;
}

int perf_descriptors() {
    int found = 0;
    for (int number = 0; number < 2048; ++number) {
        char path[64];
        char target[64] = {};
        std::snprintf(path, sizeof path, "/proc/self/fd/%d", number);
        if (readlink(path, target, sizeof target - 1) > 0 && std::strstr(target, "perf_event"))
            ++found;
    }
    return found;
}

} // namespace

int main() {
    char first[] = "first";
    char second[] = "second";
#ifdef WITH_SCOPES
    PMC_SCOPE("host");
    library();
#endif
    run_plugin(first);
    const int descriptors = perf_descriptors();
    run_plugin(second);
    pthread_t thread; // it ends after the plugin has gone
    pthread_create(&thread, nullptr, run_plugin, first);
    pthread_join(thread, nullptr);
    return perf_descriptors() == descriptors ? 0 : 1;
}
