// A site's first use: its name is copied, so that its module may be unloaded.
#pragma once

#include <pmc/detail/abi/entry_points.hpp>
#include <pmc/detail/base/integers.hpp>
#include <pmc/detail/scopes/fold/log_entry.hpp>
#include <pmc/detail/scopes/tree/arena.hpp>

#include <string_view>

PMC_DETAIL_BEGIN

// A function's qualified name, from the signature that g++ or clang++ gives in __PRETTY_FUNCTION__.

/// Writes to `out`, which has room for the signature, a name such as "physics::world::update".
/// Return types, parameters, template arguments and unnamed namespaces are left out. A lambda is
/// "enclosing::lambda". Returns the name's size.
inline size_t write_qualified_name(std::string_view rest, char* out) noexcept {
    const auto take = [&rest](std::string_view prefix) {
        const bool is_there = rest.substr(0, prefix.size()) == prefix;
        if (is_there) rest.remove_prefix(prefix.size());
        return is_there;
    };
    const auto skip_brackets = [&rest] {
        // Inside parentheses, < and > may be operators.
        size_t round = 0;
        size_t angle = 0;
        do {
            const char letter = rest.front();
            rest.remove_prefix(1);
            if (letter == '(') ++round;
            if (letter == ')' && round > 0) --round;
            if (letter == '<' && round == 0) ++angle;
            if (letter == '>' && round == 0 && angle > 0) --angle;
        } while (round + angle > 0 && !rest.empty());
    };
    size_t size = 0;
    const auto put = [&](std::string_view text) { size += text.copy(out + size, text.size()); };
    const auto starts = [&rest](std::string_view prefix) { return rest.rfind(prefix, 0) == 0; };

    while (!rest.empty()) {
        const bool starts_part = size == 0 || out[size - 1] == ':';
        if (take("{anonymous}::") || take("(anonymous namespace)::")) continue;
        if (starts("<lambda(") || starts("(lambda at ") || starts("(anonymous class)") ||
            starts("(lambda)") || starts("(unnamed class")) {
            skip_brackets();
            put("lambda");
            if (!take(" mutable")) take(" static");
            if (take("::operator()") && starts("<")) skip_brackets();
        } else if (starts_part && starts("operator") && rest.size() > 8 &&
                   rest.find_first_of(" ()[]<>=!+-*/%^&|~,\"", 8) == 8) {
            const size_t end = rest.find('(', starts("operator()") ? 10 : 8);
            put(rest.substr(0, end));
            rest.remove_prefix(std::min(end, rest.size()));
        } else if (starts("decltype(") || starts("decltype (")) {
            rest.remove_prefix(rest.find('('));
            skip_brackets();
        } else if (starts("(*") || starts("(&")) { // it returns a pointer to a function or array
            rest.remove_prefix(1);
        } else if (starts("(")) {
            skip_brackets();
            while (take(" const") || take(" volatile") || take(" &") || take("&") ||
                   take(" mutable"))
                continue;
            if (!starts("::")) break; // otherwise this was an enclosing function
        } else if (starts("<")) {
            skip_brackets();
        } else if (starts(" [")) {
            break;
        } else if (take(" ") || take("*") || take("&")) {
            size = 0; // all so far was the return type
        } else {
            put(rest.substr(0, 1));
            rest.remove_prefix(1);
        }
    }
    return size;
}

PMC_DETAIL_END

// Null unless the program has AddressSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-redundant-declaration)
extern "C" {
__attribute__((weak, visibility("default"))) void* __asan_get_current_fake_stack();
__attribute__((weak, visibility("default"))) void* __asan_addr_is_in_fake_stack(void*, void*,
                                                                                void**, void**);
}
// NOLINTEND(bugprone-reserved-identifier, readability-redundant-declaration)

PMC_DETAIL_BEGIN

/// AddressSanitizer keeps locals off the stack, to find their use after a return.
inline bool is_on_fake_stack(u64 guard) noexcept {
    return __asan_get_current_fake_stack != nullptr &&
           __asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(),
                                        reinterpret_cast<void*>(guard), nullptr,
                                        nullptr) != nullptr;
}

/// Whether a guard is a local variable of the running function whose frame is given.
/// `stack_pointer` is an address below that function's locals.
inline bool is_local(u64 guard, std::uintptr_t frame, std::uintptr_t stack_pointer) noexcept {
    return guard - stack_pointer < frame - stack_pointer || is_on_fake_stack(guard);
}

/// PMC_SCOPE_EVERY's calls stand for 1, 2, 4 and so on, up to its period.
constexpr u32 weight_at(u32 level, u32 period) noexcept {
    return std::min(u32{1} << level, period);
}

/// Null if there is no memory. For PMC_SCOPE_EVERY, a name for each weight follows the plain one.
inline const scope_name* copy_site(site& place, const log_entry& first_use,
                                   std::uintptr_t stack_pointer) noexcept {
    const std::string_view signature = place.signature;
    const size_t room =
        place.size + (place.naming == PMC_DETAIL_NAMED_BY_TEXT ? 0 : signature.size());
    u32 levels = 0;
    while (place.period > 1 && (levels == 0 || weight_at(levels - 1, place.period) < place.period))
        ++levels;
    const size_t names_size = (2 + levels) * sizeof(scope_name);
    auto* memory = static_cast<char*>(allocate_for_good(names_size + room));
    if (memory == nullptr) return nullptr;
    char* text = memory + names_size;
    std::memcpy(text, place.name, place.size);
    std::string_view name{text, place.size};
    std::string_view qualified;
    if (place.naming != PMC_DETAIL_NAMED_BY_TEXT)
        qualified = {text + place.size, write_qualified_name(signature, text + place.size)};
    if (place.naming == PMC_DETAIL_NAMED_BY_METHOD && !qualified.empty()) name = qualified;

    auto* copy = new (memory) scope_name{name_from_literal(name)};
    copy->is_in_coroutine = !is_local(first_use.guard, first_use.frame, stack_pointer);
    copy->function = hash_text(signature);
    if (place.naming == PMC_DETAIL_NAMED_BY_FUNCTION && !qualified.empty()) {
        copy->hash = hash_text(qualified);
        scope_name* in_full = new (copy + 1 + levels) scope_name{*copy};
        in_full->text = qualified;
        copy->qualified = in_full;
    }
    for (u32 level = 0; level < levels; ++level)
        (new (copy + 1 + level) scope_name{*copy})->weight = weight_at(level, place.period);
    replace_if(place.copy, PMC_DETAIL_NEEDS_SLOW_PATH, address_of(copy)); // or another thread has
    return reinterpret_cast<const scope_name*>(load_acquire(place.copy));
}

PMC_DETAIL_END
