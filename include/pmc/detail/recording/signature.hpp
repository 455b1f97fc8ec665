// A function's qualified name, from the signature that g++ or clang++ gives in __PRETTY_FUNCTION__.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <string_view>

PMC_DETAIL_BEGIN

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
