// Loads two builds of controlling_module.cpp, and fails unless each sees what the other does.
#include <dlfcn.h>

#include <initializer_list>

namespace {

template <class Function>
Function* find(void* module, const char* name) {
    return reinterpret_cast<Function*>(dlsym(module, name));
}

} // namespace

int main(int /*count*/, char** words) {
    void* const modules[] = {dlopen(words[1], RTLD_NOW), dlopen(words[2], RTLD_NOW)};
    const char* const events[] = {"page-faults", "task-clock"};
    for (const int controller : {0, 1}) {
        find<void(const char*)>(modules[controller], "start_again")(events[controller]);
        for (void* module : modules) find<void()>(module, "make_calls")();
        for (void* module : modules)
            if (!find<bool(unsigned, const char*)>(module, "sees")(2, events[controller])) return 1;
    }
    return 0;
}
