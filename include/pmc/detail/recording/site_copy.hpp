// A site's first use: its name is copied, so that its module may be unloaded.
#pragma once

#include <pmc/detail/abi/entry_points.hpp>
#include <pmc/detail/recording/arena.hpp>
#include <pmc/detail/recording/log_entry.hpp>
#include <pmc/detail/recording/signature.hpp>

// Null unless the program has AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-redundant-declaration)
extern "C" {
__attribute__((weak, visibility("default"))) void* __asan_get_current_fake_stack();
__attribute__((weak, visibility("default"))) void* __asan_addr_is_in_fake_stack(void*, void*,
                                                                                void**, void**);
}
// NOLINTEND(bugprone-reserved-identifier, readability-redundant-declaration)

PMC_DETAIL_BEGIN

/// Whether a guard is a local variable of the running function whose frame is given.
/// `stack_pointer` is an address below that function's locals.
inline bool is_local(u64 guard, std::uintptr_t frame, std::uintptr_t stack_pointer) noexcept {
    if (guard - stack_pointer < frame - stack_pointer) return true;
    // AddressSanitizer keeps locals off the stack, to find their use after a return.
    return __asan_get_current_fake_stack != nullptr &&
           __asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(),
                                        reinterpret_cast<void*>(guard), nullptr,
                                        nullptr) != nullptr;
}

/// Null if there is no memory.
inline const scope_name* copy_site(site& place, const log_entry& first_use,
                                   std::uintptr_t stack_pointer) noexcept {
    const std::string_view signature = place.signature;
    const size_t room =
        place.size + (place.naming == PMC_DETAIL_NAMED_BY_TEXT ? 0 : signature.size());
    auto* memory = static_cast<char*>(allocate_for_good(sizeof(scope_name) + room));
    if (memory == nullptr) return nullptr;
    char* text = memory + sizeof(scope_name);
    std::memcpy(text, place.name, place.size);
    std::string_view name{text, place.size};
    std::string_view qualified;
    if (place.naming != PMC_DETAIL_NAMED_BY_TEXT)
        qualified = {text + place.size, write_qualified_name(signature, text + place.size)};
    if (place.naming == PMC_DETAIL_NAMED_BY_METHOD && !qualified.empty()) name = qualified;

    auto* copy = new (memory) scope_name{name_from_literal(name)};
    copy->is_in_coroutine = !is_local(first_use.guard, first_use.frame, stack_pointer);
    copy->function = hash_text(signature);
    if (place.naming == PMC_DETAIL_NAMED_BY_FUNCTION) copy->method = hash_text(qualified);
    replace_if(place.copy, PMC_DETAIL_NEEDS_SLOW_PATH, address_of(copy)); // or another thread has
    return reinterpret_cast<const scope_name*>(load_acquire(place.copy));
}

PMC_DETAIL_END
