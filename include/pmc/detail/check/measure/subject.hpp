// Erases the type of the callable that is measured, so that the rest of a check is no template.
#pragma once

#include <pmc/detail/check/scope_calibration.hpp>
#include <pmc/keep.hpp>

#include <memory>
#include <type_traits>

PMC_DETAIL_API_BEGIN

namespace exported {
/// Functions that run one empty scope and two.
using empty_scopes = void (*const[2])(void* runtime);

/// The user's callable, and an empty one that is compiled and called in the same way. What the
/// empty one counts is the cost of measuring.
struct subject {
    void (*call_work)(void* work);
    void* work;
    void (*call_empty)(void* empty);
    void* empty;
    /// For each shape of scope. They are compiled with the program's flags, as its own scopes are.
    empty_scopes* scope_calibrations;
};
} // namespace exported

PMC_DETAIL_API_END

PMC_DETAIL_BEGIN

using exported::subject;

// Recorded baselines depend on the instructions that this compiles to.
template <class Callable>
void call_through(void* callable) {
    if constexpr (std::is_void_v<std::invoke_result_t<Callable&>>)
        (*reinterpret_cast<Callable*>(callable))();
    else
        pmc::keep((*reinterpret_cast<Callable*>(callable))());
}

/// A type for each callable, so that it is compiled with that callable's flags.
template <class Callable>
struct empty_like {
    void operator()() const noexcept {}
};

template <class Callable>
subject subject_of(Callable& work) noexcept {
    static_assert(std::is_invocable_v<Callable&>, "pmc measures a callable without arguments");
    static empty_like<Callable> empty;
    const void* address = nullptr;
    if constexpr (std::is_function_v<Callable>)
        address = reinterpret_cast<const void*>(&work);
    else
        address = std::addressof(work);
    return {call_through<Callable>, const_cast<void*>(address), call_through<empty_like<Callable>>,
            &empty, scope_calibrations};
}

PMC_DETAIL_END
