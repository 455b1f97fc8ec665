// Seeded random text. A failure prints the text that caused it.
#include "helpers.hpp"
#include "invariants.hpp"

#include <random>

namespace property_test {

using namespace helpers;

constexpr const char* valid_events[] = {"cycles",
                                        "instructions:k",
                                        "faults",
                                        "cs",
                                        "L1-dcache-load-misses",
                                        "r1a8:uk",
                                        "mem-stores",
                                        "cpu_atom/event=0x3c,umask=1/k",
                                        "cpu_core/cycles/",
                                        "sched:sched_switch",
                                        "task-clock/freq=99/"};
constexpr const char* fragments[] = {
    ",",       ",", ",",   "{",       "}",     "}:",    "/",         ":",    "=",         "'",
    " ",       "*", "-",   "u",       "k",     "pp",    "D",         "S",    "0x",        "name=",
    "period=", "7", "ipc", "topdown", "slots", "r8000", "wall-time", "mem:", "cpu_core/", "\xff"};

template <size_t Size>
const char* pick(std::mt19937& random, const char* const (&choices)[Size]) {
    return choices[random() % Size];
}

std::string meaning(const event& listed) {
    std::string out =
        concat({listed.error, listed.flags, ' ', listed.encoded, ' ', listed.frequency});
    for (const encoding& code : listed.encodings) append(out, {' ', code.type, '/', code.config});
    return out;
}

/// The same event as a careless hand would type it.
std::string roughen(std::mt19937& random, std::string_view text) {
    std::string out;
    for (const char letter : text) {
        const bool mark = has_any({&letter, 1}, ",/:=");
        if (mark && random() % 2 == 0) out += ' ';
        const bool change = random() % 2 == 0;
        if (change && letter >= 'a' && letter <= 'z')
            out += static_cast<char>(letter - 'a' + 'A');
        else if (change && (letter == '-' || letter == '_'))
            out += letter == '-' ? '_' : '-';
        else
            out += letter;
        if (mark && random() % 2 == 0) out += '\t';
    }
    return out;
}

TEST_CASE("an event means the same however it is typed and whatever stands beside it") {
    const trees::machine tree{trees::hybrid};
    std::mt19937 random{1};
    for (int round = 0; round < 50; ++round) {
        std::vector<std::string> clean;
        std::string text;
        for (size_t left = 1 + random() % 6; left > 0; --left) {
            const bool bad = random() % 12 == 0;
            clean.emplace_back(bad ? "" : pick(random, valid_events));
            const bool braced = random() % 4 == 0;
            append(text, {braced ? "{" : "", bad ? "nothing" : roughen(random, clean.back()),
                          braced ? " }" : "", random() % 2 == 0 ? "," : " ,\r\n"});
        }
        INFO(text);
        const event_list list = parse_events(text);
        REQUIRE(list.events.size() == clean.size() + 1);
        for (size_t at = 0; at < clean.size(); ++at) {
            if (clean[at].empty()) continue;
            CHECK(meaning(list.events[at]) == meaning(one(clean[at])));
            const int found = find_event(list, clean[at]);
            REQUIRE(found >= 0);
            CHECK(meaning(list.events[static_cast<size_t>(found)]) == meaning(list.events[at]));
        }
    }
}

TEST_CASE("every bit of a value lands where the format says") {
    const trees::machine tree{trees::amd};
    std::mt19937 random{2};
    for (int round = 0; round < 100; ++round) {
        const u64 code = random() % 0x1200;
        const u64 mask = random() % 0x120;
        const event made = one(concat({"cpu/umask=", mask, ",event=", code, "/"}));
        INFO(made.name);
        REQUIRE(made.error.empty() == (code < 0x1000 && mask < 0x100));
        if (made.error.empty())
            CHECK(made.encodings[0].config == ((code & 0xff) | mask << 8 | code >> 8 << 32));
    }
}

TEST_CASE("a name with a letter missing is never another event, and gets a suggestion") {
    const trees::machine tree{"", ""};
    std::mt19937 random{3};
    for (const std::string& name : list_generic_names()) {
        std::string slip = name;
        slip.erase(random() % slip.size(), 1);
        INFO(slip);
        const event made = one(slip);
        if (made.error.empty())
            CHECK(meaning(made) == meaning(one(name)));
        else
            CHECK(made.error.find("did you mean") != std::string::npos);
    }
}

TEST_CASE("any text gives a well-formed list") {
    const trees::machine tree{trees::hybrid};
    std::mt19937 random{4};
    for (int round = 0; round < 150; ++round) {
        std::string text;
        for (size_t left = random() % 9; left > 0; --left)
            text += random() % 4 == 0 ? pick(random, valid_events) : pick(random, fragments);
        const char* rule = invariants::broken_by(parse_events(text));
        CHECK_MESSAGE(rule == nullptr, text, " breaks: ", std::string{rule == nullptr ? "" : rule});
    }
}

} // namespace property_test
