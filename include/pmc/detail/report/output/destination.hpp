// PMC_OUTPUT's syntax: a comma list of PATH, FORMAT:PATH or FORMAT[OPTION]...:PATH. Nothing here
// allocates.
#pragma once

#include <pmc/detail/base/text.hpp>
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
};

/// Reads FORMAT[OPTION]... from the start of `text`, and returns what follows it.
inline std::string_view after_format(std::string_view text, destination& into) noexcept {
    const size_t end = position_of(text, "[:,./\\%");
    into.format_text = trim(text_before(text, end));
    text.remove_prefix(end);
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

/// Removes the first item from the list. An empty item, like `none`, has no path.
inline destination take_destination(std::string_view& list) noexcept {
    destination found;
    std::string_view rest = after_format(list, found);
    const std::string_view word = found.format_text;
    const bool alone = rest.empty() || rest[0] == ',';
    const bool is_stream = is_among(word, "stdout stderr");
    if (alone ? is_stream : (rest[0] != ':' || !could_name_format(word))) {
        const std::string_view path = trim(take_until(list, ','));
        return {format_of_path(path), path, {}};
    }
    if (!alone) rest.remove_prefix(1);
    found.path = trim(take_until(rest, ','));
    if (found.path.empty()) found.path = "stderr";
    if (found.path == "-") found.path = "stdout";
    if (word.empty() || is_among(word, "none off")) found.path = {};
    list = rest;
    return found;
}

/// Quotes around the whole list survive in many configuration files.
inline std::string_view without_quotes(std::string_view list) noexcept {
    const std::string_view inner = unquote(list);
    return has_any(inner, "\"'") ? list : inner;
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
