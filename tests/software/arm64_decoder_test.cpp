// The A64 decoder against objdump. It is plain arithmetic, so the host runs this, and no emulator.
#include "check/helpers.hpp"

#include <pmc/detail/software/arm64/operands.hpp>

#include <cstring>
#include <random>

#if !defined(__aarch64__)
namespace arm64_decoder_test {

namespace a64 = pmc::detail::a64;
using std::string_view;

constexpr unsigned vector_size = 32;

bool is_one_of(string_view name, std::initializer_list<string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
}
bool starts_with(string_view name, std::initializer_list<string_view> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](string_view start) { return name.substr(0, start.size()) == start; });
}

a64::flow flow_by_name(string_view name, string_view operands) {
    using a64::flow;
    if (starts_with(name, {"b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"})) return flow::conditional;
    if (name == "b" || name == "bl") return name == "b" ? flow::jump : flow::call;
    if (name == "br" || starts_with(name, {"bra"})) return flow::indirect_jump;
    if (starts_with(name, {"blr"})) return flow::indirect_call;
    if (starts_with(name, {"ret"})) return flow::returns;
    if (name == "svc" || name == "brk") return name == "svc" ? flow::system_call : flow::breakpoint;
    const bool is_refused =
        starts_with(name, {"udf", "hlt", "hvc", "smc", "dcps", "eret", "drps"}) ||
        name == "tcancel" || (name == "smstart" && operands != "za");
    return is_refused ? flow::untranslatable : flow::onward;
}

unsigned size_of_letter(char letter) {
    const std::size_t place = string_view{"bhsdq"}.find(letter);
    return letter == 'w' ? 4 : letter == 'x' ? 8 : 1U << place % 8;
}

/// 0 where the text does not tell it simply.
unsigned size_by_name(string_view name, string_view operands) {
    if (!starts_with(name, {"ldr", "str", "ldur", "stur", "ldp", "stp", "ldnp", "stnp", "ldar",
                            "ldax", "ldx"}))
        return 0;
    if (operands[0] == 'z' || operands[0] == 'p')
        return operands[0] == 'z' ? vector_size : vector_size / 8;
    const unsigned count = name.find('p') != string_view::npos ? 2 : 1;
    const bool names_size = string_view{"bhw"}.find(name.back()) != string_view::npos;
    return count * size_of_letter(names_size ? name.back() : operands[0]);
}

/// `text` is like "x1, #8]" or "sp, w2, sxtw #3]".
bool has_address(const a64::memory_operand& found, const char* text) {
    const auto number = [](const char* name) { // sp, xzr and wzr are 31
        return name[1] > '9' ? 31U : static_cast<unsigned>(std::strtoul(name + 1, nullptr, 10));
    };
    const string_view inside{text, std::strcspn(text, "]")};
    const std::size_t comma = inside.find(',');
    const std::size_t mark = inside.find('#');
    const long amount = mark == string_view::npos ? 0 : std::strtol(text + mark + 1, nullptr, 0);
    if (found.base != number(text)) return false;
    if (comma != string_view::npos && text[comma + 2] != '#')
        return found.index == number(text + comma + 2) && found.shift == amount &&
               found.offset == 0;
    if (found.index != a64::memory_operand::none) return found.index == a64::zero;
    if (inside.find("mul vl") == string_view::npos) return found.offset == amount;
    return amount != 0 && found.offset % amount == 0 && found.size % (found.offset / amount) == 0;
}

bool agrees_on_memory(const a64::instruction& code, string_view name, const char* operands) {
    const a64::memory_operand found{code, vector_size};
    const char* bracket = std::strstr(operands, ", [");
    if (bracket == nullptr) bracket = operands[0] == '[' ? operands - 2 : nullptr;
    if (starts_with(name, {"cpy", "setp", "setm", "sete", "setg"}) != code.is_bulk()) return false;
    // The model leaves out tags, signed addresses, SME and the prefetches of SVE.
    if (code.is_bulk() || std::strstr(operands, "za") != nullptr ||
        std::strstr(name.data(), "64b") != nullptr ||
        starts_with(name, {"ldg", "stg", "stz", "st2g", "ldraa", "ldrab", "adr", "psel"}) ||
        (starts_with(name, {"prf"}) && name.back() != 'm'))
        return true;
    if (bracket == nullptr) return (found.size != 0) == code.loads_literal();
    if (std::strstr(bracket, "[z") != nullptr || std::strstr(bracket, ", z") != nullptr)
        return found.is_scattered;
    const unsigned size = size_by_name(name, operands);
    return found.size != 0 && (size == 0 || found.size == size) &&
           has_address(found, bracket + 3) && found.is_prefetch == starts_with(name, {"prf"});
}

bool agrees(const a64::instruction& code, string_view name, const char* operands) {
    const a64::flow kind = flow_by_name(name, operands);
    const bool has_target = (kind >= a64::flow::conditional && kind <= a64::flow::call) ||
                            code.makes_address() || code.loads_literal();
    const char* const comma = std::strrchr(operands, ',');
    if (has_target && code.target() != std::strtoull(comma ? comma + 1 : operands, nullptr, 16))
        return false;
    const bool is_locked =
        starts_with(name, {"cas", "swp", "ldadd", "ldclr", "ldeor", "ldset", "ldsm", "ldum",
                           "stadd", "stclr", "steor", "stset", "stsm", "stum"}) ||
        (name == "dmb" && is_one_of(operands, {"ish", "sy", "osh", "nsh"}));
    return flow_of(code) == kind && agrees_on_memory(code, name, operands) &&
           code.makes_address() == (starts_with(name, {"adr"}) && operands[0] == 'x') &&
           code.loads_exclusive() == starts_with(name, {"ldx", "ldax"}) &&
           code.stores_exclusive() == starts_with(name, {"stx", "stlx"}) &&
           a64::is_locked(code) == is_locked &&
           (is_division(code) == starts_with(name, {"udiv", "sdiv", "fdiv", "fsqrt"}) ||
            std::strstr(operands, "h") != nullptr); // vectors of half precision are left out
}

/// Returns how many instructions agreed.
int compare_with_objdump(const std::string& arguments) {
    // NOLINTNEXTLINE(cert-env33-c)
    std::FILE* const listing = popen(("aarch64-linux-gnu-objdump " + arguments).c_str(), "r");
    int agreed = 0;
    int wrong = 0;
    for (char line[4096]; std::fgets(line, sizeof line, listing) != nullptr;) {
        char* rest = nullptr; // "  27244:\t910003fd \tmov\tx29, sp"
        const std::uint64_t address = std::strtoull(line, &rest, 16);
        if (std::strncmp(rest, ":\t", 2) != 0) continue;
        const auto word = static_cast<std::uint32_t>(std::strtoul(rest + 2, &rest, 16));
        if (char* const comment = std::strstr(rest, "//")) *comment = '\0';
        rest[std::strcspn(rest, "<\n")] = '\0';
        const string_view name{rest + 2, std::strcspn(rest + 2, "\t")};
        if (name.empty() || name[0] == '.') continue;
        const char* const operands = name.data() + name.size() + (name.data()[name.size()] != 0);
        if (agrees({address, word}, name, operands))
            ++agreed;
        else if (++wrong <= 20)
            FAIL_CHECK(std::string{line});
    }
    pclose(listing);
    return agreed;
}

const std::string libraries = "/usr/aarch64-linux-gnu/lib/";

TEST_CASE("the A64 decoder agrees with objdump on the C and C++ libraries") {
    SKIP_UNLESS(access((libraries + "libstdc++.so.6").c_str(), R_OK) == 0);
    for (const char* name : {"libc.so.6", "libm.so.6", "libstdc++.so.6"})
        CHECK(compare_with_objdump("-d " + libraries + name) > 50'000);
}

TEST_CASE("the A64 decoder agrees with objdump on random words") {
    SKIP_UNLESS(access((libraries + "libstdc++.so.6").c_str(), R_OK) == 0);
    const helpers::scratch_baseline scratch;
    std::mt19937 random{1};
    std::string bytes(400'000, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    scratch.write(bytes);
    CHECK(compare_with_objdump("-D -b binary -m aarch64 " + scratch.path) > 30'000);
}

} // namespace arm64_decoder_test
#endif
