// Cutting event text at its commas and braces.
#pragma once

#include <pmc/detail/events/arrangement.hpp>

PMC_DETAIL_BEGIN

inline constexpr size_t max_event_text = 65536;
inline constexpr size_t max_item_text = 1024;
inline constexpr size_t max_terms = 32;

/// One event or metric as typed. The views point into the whole text.
struct list_item {
    std::string_view text;
    std::string_view outer_modifiers; // those after its braces
    int braces = -1;
};

struct item_list {
    list_item items[max_events + 1];
    size_t size = 0;
};

/// Where one of `letters` first stands outside quotes, or the size of `text`.
inline size_t unquoted_position(std::string_view text, const char* letters) noexcept {
    char quote = 0;
    for (size_t at = 0; at < text.size(); ++at) {
        if (quote == 0 && has_any({&text[at], 1}, letters)) return at;
        if (quote == 0 && (text[at] == '\'' || text[at] == '"'))
            quote = text[at];
        else if (text[at] == quote)
            quote = 0;
    }
    return text.size();
}

/// The length of the event at the start of `text`. A comma between slashes does not end it.
inline size_t item_length(std::string_view text) noexcept {
    std::string_view start = text;
    size_t at = position_of(text, ",{}/");
    // The slash of a breakpoint, mem:0x1000/8, has no partner.
    if (at < text.size() && text[at] == '/' && !take_prefix(start, "mem:")) {
        const size_t close = at + 1 + unquoted_position(text_from(text, at + 1), "/{}");
        if (close < text.size() && text[close] == '/') at = close;
    }
    return at + position_of(text_from(text, at), ",{}");
}

/// Returns what is wrong with the structure and leaves `rest` at that place, or returns null.
inline const char* split_items(std::string_view& rest, item_list& found) noexcept {
    std::string_view opened; // the text from the brace that is open
    size_t first_member = 0;
    bool separated = true;
    for (rest = trim(rest); !rest.empty(); rest = trim(rest)) {
        size_t length = 1;
        if (rest[0] == ',') {
            separated = true;
        } else if (rest[0] == '}') {
            if (opened.empty()) return "a } has no {";
            if (found.size == first_member) return "the braces are empty";
            const std::string_view tail = text_from(rest, 1);
            const std::string_view modifiers = trim(text_before(tail, position_of(tail, ",{}")));
            if (!modifiers.empty() && modifiers[0] != ':')
                return "a comma or a colon is missing after the }";
            for (size_t at = first_member; at < found.size; ++at)
                found.items[at].outer_modifiers = modifiers;
            length += position_of(tail, ",{}");
            opened = {};
            separated = false;
        } else if (rest[0] == '{') {
            if (!opened.empty()) return "braces cannot nest";
            if (!separated) return "a comma is missing before the {";
            opened = rest;
            first_member = found.size;
        } else {
            if (found.size > max_events) return too_many_events;
            length = item_length(rest);
            found.items[found.size++] = {trim(text_before(rest, length)),
                                         {},
                                         opened.empty() ? -1 : static_cast<int>(first_member)};
            separated = false;
        }
        rest.remove_prefix(length);
    }
    rest = opened;
    return opened.empty() ? nullptr : "a { is never closed";
}

PMC_DETAIL_END
