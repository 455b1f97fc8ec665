// Reading environment variables.
#pragma once

#include <pmc/detail/base/text.hpp>

#include <cstdlib>

PMC_DETAIL_BEGIN

/// A variable's trimmed value. Empty if it is unset, and always in a set-uid program.
inline std::string_view environment_variable(const char* name) noexcept {
#if PMC_DETAIL_HAS_PERF()
    const char* value = ::secure_getenv(name);
#else
    const char* value = std::getenv(name);
#endif
    return value == nullptr ? std::string_view{} : trim(value);
}

PMC_DETAIL_END
