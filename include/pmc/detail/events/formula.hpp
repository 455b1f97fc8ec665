// Users' own metrics: from an item such as cost=cycles/page-faults to a formula and its events.
#pragma once

#include <pmc/detail/events/terms.hpp>

PMC_DETAIL_BEGIN

/// Reads a formula by recursive descent, and adds the events that the list lacks. Its inputs keep
/// their names until place_inputs(), since events may yet be moved.
class formula_reader {
public:
    using event_reader = void (*)(event_draft draft, std::string_view text);

    formula_reader(const event_draft& draft, event_reader read_event) noexcept
        : draft_(draft), read_event_(read_event), rest_(draft.item.text) {}

    /// A formula that is wrong becomes an invalid event, which leaves the others alone.
    void run() {
        const std::string_view name = trim(take_until(rest_, '='));
        hidden_vector<own_metric>& metrics = draft_.list.own_metrics;
        const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
        if (name.size() > 40 || !std::all_of(name.begin(), name.end(), is_plain))
            fail("bad name for a metric", name, "write one word of up to 40 ASCII characters");
        if (find_own_metric(draft_.list, name) != nullptr) fail("a second formula for", name);
        if (metrics.size() == max_own_metrics) fail("more than 16 formulas, from", name);
        if (draft_.item.text.size() > max_item_text) fail("more than 1024 characters for", name);
        read_sum(0);
        if (!trim(rest_).empty()) fail("expected + - * / or a comma before", trim(rest_));
        if (problem_ == nullptr) {
            made_.name = name;
            return metrics.push_back(std::move(made_));
        }
        add_event(draft_.list, name);
        reject(draft_, problem_, place_, advice_);
    }

private:
    /// The first fault stands.
    void fail(const char* problem, std::string_view place, const char* advice = nullptr) noexcept {
        if (problem_ != nullptr) return;
        problem_ = problem;
        place_ = place;
        advice_ = advice;
        rest_ = {};
    }

    /// Removes one of these signs from the front and returns it, or returns 0.
    char take_sign(const char* signs) noexcept {
        rest_ = trim(rest_);
        if (rest_.empty() || position_of(rest_, signs) != 0) return 0;
        last_sign_ = text_before(rest_, 1);
        rest_.remove_prefix(1);
        return last_sign_[0];
    }

    void add_token(formula_token token) {
        if (made_.tokens.size() == max_formula_tokens) fail("too long a formula", draft_.item.text);
        if (problem_ == nullptr) made_.tokens.push_back(token);
    }

    void read_sum(int depth) {
        read_product(depth);
        while (const char sign = take_sign("+-")) {
            read_product(depth);
            add_token({sign});
        }
    }

    void read_product(int depth) {
        read_operand(depth);
        while (const char sign = take_sign("*/")) {
            read_operand(depth);
            add_token({sign});
        }
    }

    void read_operand(int depth) {
        if (depth > 16) return fail("more than 16 levels of brackets or signs at", last_sign_);
        const char sign = take_sign("(-");
        const std::string_view before = last_sign_;
        if (sign == '(') {
            read_sum(depth + 1);
            if (take_sign(")") == 0) fail("no ) closes the", before);
        } else if (sign == '-') {
            add_token({formula_token::constant});
            read_operand(depth + 1);
            add_token({sign});
        } else if (const size_t length = operand_length(); length == 0) {
            fail("expected an event, a number or a ( after", before);
        } else {
            const std::string_view word = text_before(rest_, length);
            rest_.remove_prefix(length);
            is_number(word) ? read_number(word) : read_name(word);
        }
    }

    static bool is_number(std::string_view word) noexcept {
        return position_of(word, "0123456789.") == 0;
    }

    /// Names have hyphens, but a number has a sign only in its exponent.
    [[nodiscard]] size_t operand_length() const noexcept {
        if (!is_number(rest_)) return position_of(rest_, "+*/() \t\r\n");
        size_t length = 0;
        while (length < rest_.size() &&
               (position_of(text_from(rest_, length), "+-*/() \t\r\n") != 0 ||
                to_lower(rest_[length - 1]) == 'e'))
            ++length;
        return length;
    }

    void read_number(std::string_view word) {
        const double value = read_scale(word);
        if (value == 0 && (word == "." || word.find_first_not_of("0.") != std::string_view::npos))
            fail("bad number", word, "write it like 1000, 0.5 or 1e6");
        add_token({formula_token::constant, 0, 0, value});
    }

    void read_name(std::string_view word) {
        if (const own_metric* earlier = find_own_metric(draft_.list, word)) {
            for (const formula_token& token : earlier->tokens) add_token(token);
            return;
        }
        if (find_metric(word) != nullptr && find_event(draft_.list, word) < 0)
            fail("a formula cannot use the metric", word, "write it out with its events");
        generic_code code;
        for (size_t at = 0; at < word.size() && !find_generic(word, code); ++at)
            if (word[at] == '-' && find_generic(text_before(word, at), code) &&
                (is_number(text_from(word, at + 1)) || find_generic(text_from(word, at + 1), code)))
                fail("unknown event", word, "a - between names needs spaces around it");
        if (problem_ != nullptr || is_overfull(draft_.list)) return;
        const bool is_timed = has_wall_time(draft_.list);
        const size_t size = draft_.list.events.size();
        if (const int listed = find_event(draft_.list, word); listed >= 0)
            draft_.list.events[static_cast<size_t>(listed)].is_default = false;
        else
            read_event_(draft_, word);
        if (is_timed && draft_.list.events.size() > size &&
            draft_.list.events.back().kind == event_kind::wall_clock)
            draft_.list.events.pop_back();
        if (find_event(draft_.list, word) < 0) fail("no single event answers to", word);
        add_token({formula_token::input, static_cast<u32>(word.data() - draft_.whole_text.data()),
                   static_cast<u32>(word.size())});
    }

    event_draft draft_;
    event_reader read_event_;
    std::string_view rest_;
    std::string_view last_sign_ = draft_.item.text.substr(draft_.item.text.find('='), 1);
    own_metric made_;
    const char* problem_ = nullptr;
    std::string_view place_;
    const char* advice_ = nullptr;
};

/// Once the events have their places, turns each input's name in `text` into its position.
inline void place_inputs(event_list& list, std::string_view text) noexcept {
    for (own_metric& metric : list.own_metrics)
        for (formula_token& token : metric.tokens)
            if (token.operation == formula_token::input)
                token.position = static_cast<u32>(
                    find_event(list, {text.data() + token.position, token.name_size}));
}

PMC_DETAIL_END
