// Keeping a shared object loaded.
#pragma once

#include <pmc/detail/base/platform.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <dlfcn.h>

// Weak, so that no -ldl is needed: a program without these has no plugins to unload.
#pragma weak dladdr
#pragma weak dlsym

PMC_DETAIL_BEGIN

/// Keeps dlclose() from unloading the shared object that holds this address.
inline void pin_module(const void* address) noexcept {
    const auto volatile find_module = &::dladdr;
    const auto volatile find_symbol = &::dlsym;
    Dl_info module{};
    if (find_module == nullptr || find_symbol == nullptr || find_module(address, &module) == 0)
        return;
    // Looked up by name, because a static link warns about any mention of dlopen.
    const auto open =
        reinterpret_cast<void* (*)(const char*, int)>(find_symbol(RTLD_DEFAULT, "dlopen"));
    if (open != nullptr) open(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

PMC_DETAIL_END
#endif
