// PMC_LABELS: a comma list of NAME=VALUE, for every series that Prometheus gets.
#pragma once

#include <pmc/detail/report/user_text.hpp>

#include <vector>

PMC_DETAIL_BEGIN

struct label_list {
    std::string text;                // as in a series, with a comma before each label
    std::vector<std::string> faults; // a sentence for each label that is left out

    void add(std::string_view name, std::string_view value) {
        append(text, {',', name, '='});
        append_quoted(text, printable(value, keep_controls::newline));
    }
};

/// Why Prometheus would refuse a label of that name, or null.
inline const char* fault_in_label_name(std::string_view name, const label_list& earlier) {
    bool is_valid = !name.empty() && (name[0] < '0' || name[0] > '9');
    for (const char typed : name) {
        const char letter = to_lower(typed);
        is_valid &=
            letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    }
    if (!is_valid) return "a name has only letters, digits and _, and starts with no digit";
    if (name.substr(0, 2) == "__" || is_among(name, "le quantile"))
        return "Prometheus keeps that name for itself";
    if (is_among(name, "scope event cause file")) return "pmc has a label of that name";
    const bool repeats = earlier.text.find(concat({',', name, "=\""})) != std::string::npos;
    return repeats ? "that name comes twice" : nullptr;
}

inline constexpr const char* label_separators = ",;\r\n";

/// Where the value at the start of `text` ends: at a separator, or at a space before NAME=. Neither
/// counts between quotes.
inline size_t end_of_label_value(std::string_view text) noexcept {
    size_t at = std::min(text.find_first_not_of(" \t"), text.size());
    const bool is_quoted = at < text.size() && (text[at] == '"' || text[at] == '\'');
    at = is_quoted ? text.find(text[at], at + 1) + 1 : 0;
    const size_t end = at + position_of(text_from(text, at), label_separators);
    for (; at < end; ++at) {
        if (!is_space(text[at])) continue;
        const std::string_view rest = text_from(text_before(text, end), at);
        const std::string_view name = trim(text_before(rest, position_of(rest, "=")));
        if (has_any(rest, "=") && !name.empty() && !has_any(name, " \t\"'")) break;
    }
    return at;
}

inline label_list read_labels(std::string_view list) {
    label_list labels;
    for (list = unquote(list); !list.empty();) {
        const size_t equals = std::min(position_of(list, "="), position_of(list, label_separators));
        const bool has_value = equals < list.size() && list[equals] == '=';
        const std::string_view name = trim(text_before(list, equals));
        list.remove_prefix(std::min(equals + 1, list.size()));
        if (name.empty() && !has_value) continue;

        const size_t end = has_value ? end_of_label_value(list) : 0;
        const std::string_view value = unquote(text_before(list, end));
        list.remove_prefix(end);
        if (const char* fault = has_value ? fault_in_label_name(name, labels) : "write NAME=VALUE")
            append(labels.faults.emplace_back(),
                   {"the label '", name, "' in PMC_LABELS is left out: ", fault});
        else
            labels.add(name, value);
    }
    return labels;
}

PMC_DETAIL_END
