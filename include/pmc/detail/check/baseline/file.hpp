// The baseline file: a version line, then sorted lines of `name | event | key | value`.
#pragma once

#include <pmc/detail/check/figures.hpp>
#include <pmc/detail/check/locked_file.hpp>
#include <pmc/detail/check/scratch.hpp>

#include <cstring>
#include <forward_list>
#include <map>
#include <vector>

PMC_DETAIL_BEGIN

// A baseline's entries, by their identity.

struct baseline_entry {
    scratch_string identity; // the first three fields
    double value = 0;
    scratch_string comments; // the lines above it, which move with it
};

using entry_list = std::vector<const baseline_entry*, scratch_allocator<const baseline_entry*>>;

class baseline_entries {
public:
    baseline_entries() = default;
    baseline_entries(baseline_entries&&) = default;
    baseline_entries& operator=(baseline_entries&&) = default;

    [[nodiscard]] size_t size() const noexcept { return index_.size(); }

    /// Null if there is none.
    [[nodiscard]] const baseline_entry* find(std::string_view identity) const {
        const auto found = index_.find(identity);
        return found == index_.end() ? nullptr : static_cast<baseline_entry*>(found->second);
    }

    /// Adds the entry if there is none.
    baseline_entry& operator[](std::string_view identity) {
        const auto found = index_.find(identity);
        if (found != index_.end()) return *static_cast<baseline_entry*>(found->second);
        baseline_entry& added = storage_.emplace_front();
        added.identity = identity;
        index_[added.identity] = &added;
        return added;
    }

    /// References to the entry stay valid.
    void erase(std::string_view identity) { index_.erase(identity); }

    /// In the order of their identities.
    [[nodiscard]] entry_list starting_with(std::string_view prefix) const {
        entry_list entries;
        for (auto at = index_.lower_bound(prefix);
             at != index_.end() && at->first.substr(0, prefix.size()) == prefix; ++at)
            entries.push_back(static_cast<baseline_entry*>(at->second));
        return entries;
    }

    [[nodiscard]] entry_list all() const { return starting_with({}); }

private:
    std::forward_list<baseline_entry, scratch_allocator<baseline_entry>> storage_;
    // A map of private types would export symbols: see hidden_std.hpp.
    std::map<std::string_view, void*, std::less<>,
             scratch_allocator<std::pair<const std::string_view, void*>>>
        index_;
};

inline constexpr int baseline_format = 1;
inline constexpr size_t max_baseline_size = size_t{64} << 20;

/// A user's text as a field. Whatever the format would take for its own becomes \xHH.
inline std::string escape_field(std::string_view text) {
    constexpr char hex[] = "0123456789abcdef";
    std::string field;
    for (size_t at = 0; at < text.size(); ++at) {
        const auto letter = static_cast<u8>(text[at]);
        const bool special = letter < ' ' || letter == 0x7f ||
                             std::strchr(at == 0 ? "|;\\ #<=>" : "|;\\", letter) != nullptr ||
                             (letter == ' ' && at + 1 == text.size());
        if (special)
            append(field, {"\\x", hex[letter / 16], hex[letter % 16]});
        else
            field.push_back(text[at]);
    }
    return field;
}

/// In lower case, with one space between words.
inline scratch_string tidy_words(std::string_view text) {
    scratch_string words;
    for (const char letter : trim(text))
        if (!is_space(letter) || words.back() != ' ')
            words.push_back(is_space(letter) ? ' ' : to_lower(letter));
    return words;
}

/// What follows the name in an entry's identity.
inline scratch_string identity_suffix(std::string_view event, std::string_view key) {
    return scratch_concat({" | ", tidy_words(event), " | ", tidy_words(key)});
}

/// As the file has it. A cost per item may be tiny.
inline scratch_string entry_figure(double value) { return figure(value, value < 1 ? 9 : 6); }

struct baseline {
    baseline_entries entries;
    scratch_string first_comments;
    scratch_string last_comments;
    bool exists = false;
    std::string error;
};

/// Reads CRLF and a lone CR as one line end each.
inline std::string_view take_baseline_line(std::string_view& text) noexcept {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (!text.empty()) text.remove_prefix(text.substr(0, 2) == "\r\n" ? 2 : 1);
    return trim(line);
}

inline bool is_conflict_marker(std::string_view line) noexcept {
    const std::string_view start = line.substr(0, 7);
    return start == "<<<<<<<" || start == "=======" || start == ">>>>>>>" || start == "|||||||";
}

// Each of these returns what is wrong with the line, or nothing.

inline std::string read_version_line(std::string_view line) {
    const scratch_string words = tidy_words(line);
    std::string_view rest = words;
    written_number version;
    if (take_until(rest, ' ') != "pmc-baseline" || !take_number(rest, version) || !rest.empty() ||
        version.times_ten_to(0) < 1)
        return concat({"a baseline is UTF-8 text that starts with 'pmc-baseline ", baseline_format,
                       "', and this file does not"});
    if (version.times_ten_to(0) == baseline_format) return {};
    return concat({"format version ", figure(version.times_ten_to(0)),
                   " is newer than this pmc, which reads version ", baseline_format,
                   "; upgrade pmc"});
}

inline std::string read_entry_line(std::string_view line, baseline& into) {
    const std::string_view name = trim(take_until(line, '|'));
    const std::string_view event = trim(take_until(line, '|'));
    const std::string_view key = trim(take_until(line, '|'));
    line = trim(line);
    if (name.empty() || event.empty() || key.empty() || line.empty())
        return concat({"an entry has the form 'name | event | key | value'"});
    written_number number;
    std::string_view rest = line;
    if (!take_number(rest, number) || !rest.empty() || number.times_ten_to(0) >= 1e19)
        return concat(
            {"'", escape_field(line.substr(0, 40)), "' is not a count such as 20370 or 1.5"});

    const size_t before = into.entries.size();
    baseline_entry& entry = into.entries[scratch_concat({name, identity_suffix(event, key)})];
    if (into.entries.size() == before && entry.value != number.times_ten_to(0))
        return concat({"an earlier line gives this entry another value; delete one of them"});
    entry.value = number.times_ten_to(0);
    entry.comments += into.last_comments;
    into.last_comments.clear();
    return {};
}

inline baseline parse_baseline(std::string_view text) {
    if (text.substr(0, 3) == "\xef\xbb\xbf") text.remove_prefix(3); // a byte order mark
    baseline read;
    bool has_version = false;
    for (size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = take_baseline_line(text);
        if (line.empty()) continue;
        std::string error;
        if (line[0] == '#') {
            append(has_version ? read.last_comments : read.first_comments, {line, '\n'});
        } else if (is_conflict_marker(line)) {
            append(error, {"a merge conflict marker; resolve the conflict"});
        } else {
            error = has_version ? read_entry_line(line, read) : read_version_line(line);
            has_version = true;
        }
        if (error.empty()) continue;
        append(read.error, {"line ", number, ": ", error});
        break;
    }
    return read;
}

inline scratch_string baseline_text(const baseline& written) {
    scratch_string text =
        scratch_concat({written.first_comments, "pmc-baseline ", baseline_format, '\n'});
    for (const baseline_entry* entry : written.entries.all())
        append(text, {entry->comments, entry->identity, " | ", entry_figure(entry->value), '\n'});
    append(text, {written.last_comments});
    return text;
}

inline std::string explain_file_error(const char* action, const std::string& path, int error) {
    return concat({"cannot ", action, " the baseline ", path, ": ",
                   error == not_a_regular_file ? "it is not a regular file"
                   : error == EFBIG            ? "it is larger than 64 MiB or the file size limit"
                                               : std::strerror(error)});
}

/// A file that does not exist has no entries.
inline baseline load_baseline(const std::string& path) {
    scratch_string text;
    const int error = read_whole_file(path, max_baseline_size, text);
    baseline read = parse_baseline(error == 0 ? std::string_view{text} : std::string_view{});
    read.exists = error != ENOENT;
    if (!read.error.empty()) read.error = concat({"the baseline ", path, ", ", read.error});
    if (error != 0 && error != ENOENT) read.error = explain_file_error("read", path, error);
    return read;
}

/// Lets `change` edit the file as it is now, with other writers kept out. Returns what went wrong,
/// in which case the file is as it was.
template <class Change>
std::string update_baseline(const std::string& path, const Change& change) {
    const locked_file file{path};
    if (file.error() != 0) return explain_file_error("write", path, file.error());
    baseline content = load_baseline(path);
    if (!content.error.empty()) return std::move(content.error);
    change(content);
    const scratch_string text = baseline_text(content);
    const int error = text.size() > max_baseline_size ? EFBIG : file.replace(text);
    return error == 0 ? std::string{} : explain_file_error("write", path, error);
}

PMC_DETAIL_END
