// PMC_OUTPUT's syntax: a comma list of PATH, FORMAT:PATH or FORMAT[OPTION]...:PATH. Nothing here
// allocates.
#pragma once

#include <pmc/detail/os/settings.hpp>
#include <pmc/profile.hpp>

PMC_DETAIL_BEGIN

struct format_name {
    const char* name;
    format kind;
};

inline constexpr format_name format_names[] = {
    {"table", format::table},   {"json", format::json},       {"html", format::html},
    {"csv", format::csv},       {"folded", format::folded},   {"prometheus", format::prometheus},
    {"github", format::github}, {"bencher", format::bencher}, {"trace", format::trace},
    {"pprof", format::pprof},   {"pb", format::pprof},        {"txt", format::table},
    {"htm", format::html},      {"prom", format::prometheus}};

inline constexpr const char* known_formats =
    "table, json, html, csv, folded, prometheus, github, bencher, trace and pprof";

inline const format_name* find_format(std::string_view name) noexcept {
    for (const format_name& known : format_names)
        if (is_among(name, known.name)) return &known;
    return nullptr;
}

/// What follows the last dot of a path's file name, unless that dot starts the name.
inline std::string_view extension_of(std::string_view path) noexcept {
    for (size_t at = path.size(); at-- > 1 && path[at] != '/';)
        if (path[at] == '.' && path[at - 1] != '/')
            return {path.data() + at + 1, path.size() - at - 1};
    return {};
}

/// The name of the format that a bare path asks for. It need not be a known one.
inline std::string_view format_of_path(std::string_view path) noexcept {
    const std::string_view extension = extension_of(path);
    if (extension.empty()) return "table";
    path.remove_suffix(extension.size() + 1);
    const format_name* inner = find_format(extension_of(path)); // as in run.trace.json
    const bool is_json_dialect =
        inner != nullptr && inner->kind >= format::github && inner->kind <= format::trace;
    return is_json_dialect && is_among(extension, "json") ? inner->name : extension;
}

struct destination {
    std::string_view format_text;
    std::string_view path;
    render_options options;
    bool is_doubtful = false; // the path looks like a slip, but may be meant
};

/// Reads [OPTION]... from the start of `text`, and returns what follows it.
inline std::string_view after_options(std::string_view text, destination& into) noexcept {
    text = trim(text);
    while (!text.empty() && text[0] == '[' && text.find(']') != std::string_view::npos) {
        text.remove_prefix(1);
        const std::string_view option = trim(take_until(text, ']'));
        std::string_view number = option;
        u64 limit = 0;
        if (is_among(option, "threads"))
            into.options.by_thread = true;
        else if (is_among(option, "all"))
            into.options.all_columns = true;
        else if (same_name(trim(take_until(number, '=')), "series") &&
                 read_digits(trim(number), 10, limit))
            into.options.histogram_series = limit;
        else
            into.options.event = option;
        text = trim(text);
    }
    return text;
}

/// What stands before a colon in C:\report.json or run-12:30.json is part of the path.
inline bool could_name_format(std::string_view word) noexcept {
    for (const char letter : word)
        if (to_lower(letter) < 'a' || to_lower(letter) > 'z') return false;
    return word.size() > 1;
}

/// The size of the quoted text at the start, with its quotes, or 0.
inline size_t quoted_size(std::string_view text) noexcept {
    return text.empty() || position_of(text, "\"'") != 0 ? 0 : text.find(text[0], 1) + 1;
}

/// Where a path without quotes ends. A name may hold a space, a semicolon or a bracket, so those
/// end it only after a stream or a known extension, and not inside the name of a directory.
inline size_t end_of_path(std::string_view text, destination& into) noexcept {
    text = text_before(text, position_of(text, ","));
    for (size_t at = 1; at < text.size(); ++at) {
        if (!is_space(text[at]) && text[at] != ';' && text[at] != '[') continue;
        const std::string_view path = text_before(text, at);
        if (is_among(path, "stdout stderr -")) return at;
        if (find_format(extension_of(path)) == nullptr) continue;
        std::string_view rest = trim(text_from(text, at + 1));
        if (!has_any(rest, "/") || rest[0] == '/' || take_prefix(rest, "./")) return at;
        into.is_doubtful = true;
    }
    const size_t word = position_of(text, " \t=[");
    into.is_doubtful |= has_any(text, ";\"") || (!text.empty() && text[0] == '\'') ||
                        (word < text.size() && find_format(text_before(text, word)) != nullptr);
    return text.size();
}

/// Reads a path, which is all of `text` if that was in quotes, and returns what follows it.
inline std::string_view after_path(std::string_view text, bool was_quoted,
                                   destination& into) noexcept {
    text = trim(text);
    const size_t quoted = quoted_size(text);
    const size_t end = quoted != 0 ? quoted : was_quoted ? text.size() : end_of_path(text, into);
    into.path = unquote(text_before(text, end));
    return after_options(text_from(text, end), into);
}

/// Reads the item at the start of a trimmed line, and returns what follows it.
inline std::string_view after_item(std::string_view text, bool was_quoted,
                                   destination& into) noexcept {
    const size_t end = position_of(text, "[:,;./\\%");
    const std::string_view word = trim(text_before(text, end));
    std::string_view rest = after_options(text_from(text, end), into);
    const bool is_none = word.empty() || is_among(word, "none off");
    const bool alone = rest.empty() || rest[0] == ',' ||
                       (rest[0] == ';' && (is_none || find_format(word) != nullptr));
    const bool is_stream = is_among(text_before(word, position_of(word, " \t")), "stdout stderr");
    if (alone ? is_stream : (rest[0] != ':' || !could_name_format(word))) {
        rest = after_path(text, was_quoted, into = {});
        into.format_text = format_of_path(into.path);
        return rest;
    }
    into.format_text = word;
    if (!alone) rest = after_path(text_from(rest, 1), was_quoted, into);
    if (into.path.empty()) into.path = "stderr";
    if (into.path == "-") into.path = "stdout";
    if (is_none) into.path = {};
    return rest;
}

/// Removes the first item from the list. An empty item, like `none`, has no path.
inline destination take_destination(std::string_view& list) noexcept {
    destination found;
    list = trim(list);
    const std::string_view line = text_before(list, position_of(list, "\r\n"));
    const size_t quoted = quoted_size(line);
    const std::string_view inner = unquote(text_before(line, quoted));
    const bool has_more = quoted != 0 && !after_item(inner, true, found).empty();
    std::string_view rest = quoted != 0 ? after_options(text_from(line, quoted), found)
                                        : after_item(line, false, found);
    found.is_doubtful |= has_more || has_any(found.path, ",");
    if (position_of(rest, ",;") == 0 && !rest.empty()) rest.remove_prefix(1);
    list.remove_prefix(static_cast<size_t>(rest.data() - list.data()));
    return found;
}

/// Whether a path has % and that lower-case letter, in either case.
inline bool has_placeholder(std::string_view path, char letter) noexcept {
    for (size_t at = 1; at < path.size(); ++at)
        if (path[at - 1] == '%' && to_lower(path[at]) == letter) return true;
    return false;
}

/// Whether calls have to be recorded one by one. The timer writes only a trace whose path has %t.
inline bool wants_trace(std::string_view destinations, bool on_timer = false) noexcept {
    for (destinations = without_quotes(destinations); !destinations.empty();) {
        const destination where = take_destination(destinations);
        if (is_among(where.format_text, "trace") && (!on_timer || has_placeholder(where.path, 't')))
            return true;
    }
    return false;
}

PMC_DETAIL_END
