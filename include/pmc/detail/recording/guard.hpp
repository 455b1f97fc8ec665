// The scope guard. It is in every file that has a scope, so it includes next to nothing.
#pragma once

#include <pmc/detail/base/entry_points.hpp>

#if PMC_DETAIL_HAS_SCOPES()
/// Defined by <pmc/pmc.hpp>. If the linker misses it, include that header in one file of this
/// executable or shared object.
extern "C" PMC_DETAIL_VISIBILITY const pmc::detail::entry_points* pmc_v2_module_runtime;

PMC_DETAIL_API_BEGIN

/// Counts from its construction to its destruction, under the scopes open on this thread.
class scope {
public:
    /// The name is copied.
    [[nodiscard, gnu::always_inline]] explicit scope(const char* name) noexcept {
        begin(name, detail::unknown_size);
    }

    /// For std::string, std::string_view and their like.
    template <class Text, class = decltype(static_cast<Text*>(nullptr)->size())>
    [[nodiscard, gnu::always_inline]] explicit scope(const Text& name) noexcept {
        begin(name.data(), name.size());
    }

    [[gnu::always_inline]] explicit scope(const detail::site* place) noexcept {
        const auto enter = detail::enter_of(*detail::load(pmc_v2_module_runtime));
        if (enter != nullptr) token_ = enter(place, this, PMC_DETAIL_STACK_MARK());
    }

    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;

    [[gnu::always_inline]] ~scope() {
        if (token_ != 0) detail::leave_scope(*detail::load(pmc_v2_module_runtime), token_);
    }

private:
    [[gnu::always_inline]] void begin(const char* name, std::size_t size) noexcept {
        const detail::entry_points& runtime = *detail::load(pmc_v2_module_runtime);
        if (detail::enter_of(runtime) != nullptr)
            token_ = runtime.enter_named(name, size, this, PMC_DETAIL_STACK_MARK());
    }

    std::uint64_t token_ = 0;
};

PMC_DETAIL_API_END

// The site has one name in a block of its own: a name made with __COUNTER__ could stand for
// different sites of an inline function in different files.
#define PMC_DETAIL_SCOPE(name, id)                                                                 \
    const ::pmc::scope PMC_DETAIL_JOIN(pmc_scope_, id)(__extension__({                             \
        static constexpr auto pmc_site = ::pmc::detail::make_site(name, sizeof(name) - 1);         \
        &pmc_site;                                                                                 \
    }))
#define PMC_DETAIL_JOIN(prefix, id) prefix##id

#else

PMC_DETAIL_API_BEGIN
inline namespace disabled { // so that files built with and without scopes can be linked

class scope {
public:
    template <class Text>
    [[nodiscard]] explicit scope(const Text& /*name*/) noexcept {}
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope() {} // NOLINT(modernize-use-equals-default): or the guard is an unused variable
};

} // namespace disabled
PMC_DETAIL_API_END

#define PMC_DETAIL_SCOPE(name, id) static_cast<void>(sizeof(name))
#endif
