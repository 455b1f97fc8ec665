// Scopes, cheap enough to include in every file. Each executable or shared object that uses them
// includes <pmc/pmc.hpp> in at least one file, or links pmc::compiled. See docs/scopes.md.
#pragma once

#include <pmc/detail/abi/guard.hpp>
#include <pmc/task.hpp>

/// Counts from here to the end of the block. The name must be a string literal.
#define PMC_SCOPE(name) PMC_DETAIL_SCOPE("" name "", PMC_DETAIL_NAMED_BY_TEXT)

/// PMC_SCOPE, named after the function: "update".
#define PMC_FUNCTION() PMC_DETAIL_SCOPE(__func__, PMC_DETAIL_NAMED_BY_FUNCTION)

/// PMC_SCOPE, named after the function with its classes and namespaces: "physics::update".
#define PMC_METHOD() PMC_DETAIL_SCOPE(__func__, PMC_DETAIL_NAMED_BY_METHOD)

/// PMC_SCOPE for a function that is too short to measure each time. It measures about one call in
/// `n`, which is a constant, and estimates the rest. The scopes inside go with it.
#define PMC_SCOPE_EVERY(name, n)                                                                   \
    PMC_DETAIL_SCOPE_EVERY("" name "", ::pmc::detail::checked_period<(n)>::value)

PMC_DETAIL_API_BEGIN

namespace exported {
/// pmc::scope. `Module` leads to the runtime: a check times scopes in modules that have none.
template <class Module>
class basic_scope {
public:
    /// The name is copied.
    [[nodiscard]] PMC_DETAIL_GUARD explicit basic_scope(const char* name,
                                                        detail::frame_address frame = {
                                                            PMC_DETAIL_FRAME()}) noexcept {
        detail::enter_named(Module::runtime(), name, detail::unknown_size, thread_, frame);
    }

    /// For std::string, std::string_view and their like.
    template <class Text, class = decltype(static_cast<Text*>(nullptr)->size())>
    [[nodiscard]] PMC_DETAIL_GUARD explicit basic_scope(const Text& name,
                                                        detail::frame_address frame = {
                                                            PMC_DETAIL_FRAME()}) noexcept {
        detail::enter_named(Module::runtime(), name.data(), name.size(), thread_, frame);
    }

    /// For the macros.
    PMC_DETAIL_GUARD basic_scope(detail::site* place, detail::frame_address frame) noexcept {
        detail::enter_site(Module::runtime(), place, thread_, frame);
    }

    basic_scope(const basic_scope&) = delete;
    basic_scope& operator=(const basic_scope&) = delete;

    PMC_DETAIL_GUARD ~basic_scope() {
        if (thread_ != nullptr) detail::leave_scope(Module::runtime(), thread_);
    }

private:
    void* thread_ = nullptr;
};
} // namespace exported

#if PMC_DETAIL_HAS_SCOPES()
namespace exported {
struct this_module {
    PMC_DETAIL_GUARD static const pmc_detail_scope_calls& runtime() noexcept {
        return *PMC_DETAIL_LOAD(pmc_v3_module_runtime);
    }
};
} // namespace exported

/// Counts from its construction to its destruction, under the scopes open on this thread.
using scope = exported::basic_scope<exported::this_module>;

/// Adds to the work that the innermost open scope or task has done: bytes, rows, requests. Reports
/// then give its cost for each item.
PMC_DETAIL_GUARD void add_items(std::uint64_t items) noexcept {
    if (const auto add = PMC_DETAIL_LOAD(detail::module_runtime().add_items)) add(items);
}

/// Names the innermost open call, should it turn out to be among the slowest of its path.
PMC_DETAIL_GUARD void tag_call(std::uint64_t tag) noexcept {
    if (const auto name = PMC_DETAIL_LOAD(detail::module_runtime().tag_call)) name(tag);
}

#else
inline namespace disabled { // so that files built with and without scopes can be linked

class scope {
public:
    template <class Text>
    [[nodiscard]] explicit scope(const Text& /*name*/) noexcept {}
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope() {} // NOLINT(modernize-use-equals-default): or the guard is an unused variable
};

inline void add_items(std::uint64_t /*items*/) noexcept {}
inline void tag_call(std::uint64_t /*tag*/) noexcept {}

} // namespace disabled
#endif
PMC_DETAIL_API_END
