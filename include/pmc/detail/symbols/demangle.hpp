// From a linker's symbol to the name in the source.
#pragma once

#include <pmc/detail/base/errno_guard.hpp>

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#if PMC_DETAIL_HAS_PERF()
// Declared here because <cxxabi.h> would put the name `abi` into the user's global namespace.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-redundant-declaration)
namespace __cxxabiv1 {
extern "C" PMC_DETAIL_EXPORTED char* __cxa_demangle(const char*, char*, std::size_t*, int*);
}
// NOLINTEND(bugprone-reserved-identifier, readability-redundant-declaration)
#endif

PMC_DETAIL_BEGIN

/// A symbol that is not mangled, or that the C++ runtime cannot demangle, stays as it is.
inline std::string demangle(std::string_view symbol) {
    std::string name{symbol};
#if PMC_DETAIL_HAS_PERF()
    if (symbol.substr(0, 2) != "_Z") return name; // or a C function `f` would become `float`
    const errno_guard keep_errno;
    const auto release = [](char* text) { std::free(text); };
    const std::unique_ptr<char, decltype(release)> plain{
        __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), release};
    if (plain != nullptr) name = plain.get();
#endif
    return name;
}

PMC_DETAIL_END
