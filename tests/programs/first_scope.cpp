// Knows nothing of pmc. It fails if a thread's first scope, in a plugin, calls malloc or makes the
// kernel grow the descriptor table, which stalls a threaded program for many milliseconds.
#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void* __libc_malloc(std::size_t size);

namespace {

thread_local int allocations = 0;

std::string descriptor_table_size() {
    std::ifstream status{"/proc/self/status"};
    for (std::string line; std::getline(status, line);)
        if (line.rfind("FDSize:", 0) == 0) return line;
    std::abort();
}

} // namespace

extern "C" void* malloc(std::size_t size) noexcept {
    ++allocations;
    return __libc_malloc(size);
}

int main() {
    void* plugin = dlopen("./libplugin.so", RTLD_NOW);
    const auto run_scope = reinterpret_cast<void (*)()>(dlsym(plugin, "plugin"));
    const std::string size_before = descriptor_table_size();
    int in_scopes = 0;
    for (int thread = 0; thread < 2; ++thread)
        std::thread{[&] {
            const int before = allocations;
            run_scope();
            in_scopes += allocations - before;
        }}.join();
    if (in_scopes != 0) return 1;
    return descriptor_table_size() == size_before ? 0 : 2;
}
