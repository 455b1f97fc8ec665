// The text of a baseline: a version line, then sorted lines of `name | event | key | value`.
//
// A recording appends lines that start with "> ", and sorts them in when it ends. Such a line
// replaces any earlier one of its entry.
//
// The details beside a baseline have the same lines, each with further fields after the value.
#pragma once

#include <pmc/detail/check/limits.hpp>

#include <cstring>

PMC_DETAIL_BEGIN

inline constexpr int baseline_format = 1;
inline constexpr std::string_view field_separator = " | ";
inline constexpr std::string_view appended_mark = "> ";

struct baseline_kind {
    bool is_details;
    size_t largest_size;
};
inline constexpr baseline_kind figures_kind{false, size_t{64} << 20};
inline constexpr baseline_kind details_kind{true, size_t{1} << 30};

/// A user's text as a field. Whatever the format would take for its own becomes \xHH.
inline std::string escape_field(std::string_view text) {
    std::string field;
    for (size_t at = 0; at < text.size(); ++at) {
        const auto letter = static_cast<u8>(text[at]);
        const bool special = letter < ' ' || letter == 0x7f ||
                             std::strchr(at == 0 ? "|;\\ #<=>" : "|;\\", letter) != nullptr ||
                             (letter == ' ' && at + 1 == text.size());
        if (special)
            append(field, {"\\x", hexadecimal_digits(letter, 2)});
        else
            field.push_back(text[at]);
    }
    return field;
}

/// In lower case, with one space between words.
inline scratch_string plain_words(std::string_view text) {
    scratch_string words;
    for (const char letter : trim(text))
        if (!is_space(letter) || words.back() != ' ')
            words.push_back(is_space(letter) ? ' ' : to_lower(letter));
    return words;
}

/// What follows the name in an entry's identity.
inline scratch_string identity_suffix(std::string_view event, std::string_view key) {
    return scratch_concat({field_separator, plain_words(event), field_separator, plain_words(key)});
}

// The parts of an identity, which is "name | event | key".

inline std::string_view name_in(std::string_view identity) noexcept {
    return identity.substr(0, identity.find(field_separator));
}

inline std::string_view without_key(std::string_view identity) noexcept {
    return identity.substr(0, identity.rfind(field_separator) + field_separator.size());
}

inline std::string_view key_in(std::string_view identity) noexcept {
    return identity.substr(without_key(identity).size());
}

/// As the file has it. A cost per item may be tiny.
inline scratch_string entry_number(double value) { return number_text(value, value < 1 ? 9 : 6); }

struct baseline_entry {
    std::string_view identity;
    double value = 0;
    std::string_view details;  // the fields after the value, each after its separator
    std::string_view comments; // the lines above it, which move with it

    [[nodiscard]] scratch_string line() const {
        return scratch_concat({identity, field_separator, entry_number(value), details});
    }
};

using entry_list = scratch_vector<const baseline_entry*>;

/// The entries of the text that it has read, which may come in several parts.
class baseline {
public:
    explicit baseline(baseline_kind kind = figures_kind) noexcept : kind_(kind) {}

    /// Names the first wrong line, at which reading stopped. Empty if there is none.
    [[nodiscard]] std::string_view error() const noexcept { return error_; }
    [[nodiscard]] bool has_appended_lines() const noexcept { return has_appended_lines_; }
    [[nodiscard]] bool can_be_continued() const noexcept { return has_version_ && ends_line_; }

    /// Null if there is none.
    [[nodiscard]] const baseline_entry* find(std::string_view identity) const {
        return entries_.find(identity);
    }
    [[nodiscard]] entry_list starting_with(std::string_view prefix) const {
        return entries_.starting_with(prefix);
    }
    void erase(std::string_view identity) { entries_.erase(identity); }

    void read(std::string_view part) {
        if (part.empty() || !error_.empty()) return;
        std::string_view text = entries_.keep(part);
        parts_.push_back(text);
        ends_line_ = text.back() == '\n';
        if (text.find('\r') != std::string_view::npos) text = entries_.keep(with_line_feeds(text));
        if (lines_ == 0) take_prefix(text, "\xef\xbb\xbf"); // a byte order mark
        scratch_string comments{has_version_ ? last_comments_ : std::string_view{}};
        while (!text.empty() && error_.empty()) {
            const bool is_whole = text.find('\n') != std::string_view::npos;
            const scratch_string flaw = read_line(trim(take_until(text, '\n')), is_whole, comments);
            ++lines_;
            if (!flaw.empty())
                error_ = entries_.keep(scratch_concat({"line ", lines_, ": ", flaw}));
        }
        (has_version_ ? last_comments_ : first_comments_) = entries_.keep(comments);
    }

    /// Reads what follows in `whole`, if that starts with all that was read so far. Returns whether
    /// it does.
    bool read_rest_of(std::string_view whole) {
        for (const std::string_view part : parts_) {
            if (whole.substr(0, part.size()) != part) return false;
            whole.remove_prefix(part.size());
        }
        if (!can_be_continued()) return false;
        read(whole);
        return true;
    }

    [[nodiscard]] scratch_string sorted_text() const {
        scratch_string text =
            !kind_.is_details
                ? scratch_concat({first_comments_, "pmc-baseline ", baseline_format, '\n'})
                : scratch_concat({("# pmc writes this file to explain failures of the baseline "
                                   "beside it. Commit both.\npmc-details "),
                                  baseline_format, '\n'});
        for (const baseline_entry* entry : entries_.starting_with({}))
            append(text, {entry->comments, entry->line(), '\n'});
        append(text, {last_comments_});
        return text;
    }

private:
    /// CRLF and a lone CR are one line end each.
    static scratch_string with_line_feeds(std::string_view text) {
        scratch_string plain;
        while (!text.empty()) {
            const bool has_return = text.find('\r') != std::string_view::npos;
            append(plain,
                   {take_until(text, '\r'), has_return && text.substr(0, 1) != "\n" ? "\n" : ""});
        }
        return plain;
    }

    // Each of these returns what is wrong with the line, or nothing. `comments` are the comment
    // lines that no entry has taken yet.

    scratch_string read_line(std::string_view line, bool is_whole, scratch_string& comments) {
        const std::string_view start = line.substr(0, 7);
        if (start == "<<<<<<<" || start == "=======" || start == ">>>>>>>" || start == "|||||||")
            return "a merge conflict marker; resolve the conflict";
        if (line.empty()) return {};
        if (line[0] == '#') {
            append(comments, {line, '\n'});
            return {};
        }
        if (!std::exchange(has_version_, true)) {
            first_comments_ = entries_.keep(std::exchange(comments, {}));
            return read_version(line);
        }
        if (line[0] != appended_mark[0]) return read_entry(line, false, comments);
        has_appended_lines_ = true;
        scratch_string none;
        // Without its line end it is still being written, or its writer was killed.
        return is_whole ? read_entry(trim(line.substr(1)), true, none) : none;
    }

    scratch_string read_version(std::string_view line) {
        const scratch_string words = plain_words(line);
        std::string_view rest = words;
        const std::string_view name = take_until(rest, ' ');
        const bool is_details = kind_.is_details && name == "pmc-details";
        has_details_in_comments_ = kind_.is_details && !is_details;
        u64 version = 0;
        if ((name != "pmc-baseline" && !is_details) || !read_digits(rest, 10, version) ||
            version < 1)
            return scratch_concat({"a baseline is UTF-8 text that starts with 'pmc-baseline ",
                                   baseline_format, "', and this file does not"});
        if (version == baseline_format) return {};
        return scratch_concat({"format version ", version,
                               " is newer than this pmc, which reads version ", baseline_format,
                               "; upgrade pmc"});
    }

    scratch_string read_entry(std::string_view line, bool replaces, scratch_string& comments) {
        std::string_view rest = line;
        const std::string_view name = trim(take_until(rest, '|'));
        const std::string_view event = take_until(rest, '|');
        const std::string_view key = take_until(rest, '|');
        const size_t value_size =
            kind_.is_details ? std::min(rest.find(field_separator), rest.size()) : rest.size();
        const std::string_view value = trim(text_before(rest, value_size));
        if (name.empty() || trim(event).empty() || trim(key).empty() || value.empty())
            return "an entry has the form 'name | event | key | value'";
        written_number number;
        std::string_view after = value;
        if (!take_number(after, number) || !after.empty() || number.times_ten_to(0) >= 1e19)
            return scratch_concat(
                {"'", escape_field(value.substr(0, 40)), "' is not a count such as 20370 or 1.5"});

        const std::string_view identity = identity_in(line, name, event, key);
        baseline_entry& entry = entries_[identity];
        if (!entry.identity.empty() && entry.value != number.times_ten_to(0) && !replaces &&
            !kind_.is_details)
            return "an earlier line gives this entry another value; delete one of them";
        entry = {identity, number.times_ten_to(0), text_from(rest, value_size), entry.comments};
        if (comments.empty()) return {};
        if (has_details_in_comments_)
            entry.details = entries_.keep(as_fields(comments));
        else
            entry.comments = entries_.keep(scratch_concat({entry.comments, comments}));
        comments.clear();
        return {};
    }

    /// Nearly every line is as pmc wrote it, and so starts with its own identity.
    std::string_view identity_in(std::string_view line, std::string_view name,
                                 std::string_view event, std::string_view key) {
        const auto is_plain = [](std::string_view field) {
            char previous = '|';
            for (const char letter : field) {
                if (letter != to_lower(letter) || (is_space(letter) && letter != ' ') ||
                    (letter == ' ' && previous == ' '))
                    return false;
                previous = letter;
            }
            return field.front() == ' ' && field.back() == ' ';
        };
        if (line.substr(name.size(), 2) == " |" && is_plain(event) && is_plain(key))
            return line.substr(0, name.size() + event.size() + key.size() + 2);
        return entries_.keep(scratch_concat({name, identity_suffix(event, key)}));
    }

    /// Details that start with "pmc-baseline 1" have a comment line for each field.
    static scratch_string as_fields(std::string_view comments) {
        scratch_string fields;
        while (!comments.empty())
            append(fields, {field_separator, trim(take_until(comments, '\n').substr(1))});
        return fields;
    }

    baseline_kind kind_;
    scratch_map<baseline_entry> entries_;
    scratch_heap parts_heap_;
    scratch_vector<std::string_view> parts_{scratch_allocator<std::string_view>{parts_heap_}};
    std::string_view first_comments_;
    std::string_view last_comments_;
    std::string_view error_;
    size_t lines_ = 0;
    bool has_version_ = false;
    bool has_details_in_comments_ = false;
    bool has_appended_lines_ = false;
    bool ends_line_ = true;
};

PMC_DETAIL_END
