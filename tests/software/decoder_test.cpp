// The decoder against objdump, on whole libraries and on random bytes.
#include "software/stepping.hpp"

#if defined(__x86_64__)
#include <map>
#include <random>
#include <set>

namespace decoder_test {

using pmc::detail::flow;

struct tally {
    long agreed = 0;
    std::set<std::string> refused;
    std::vector<std::string> disputed;
};

bool is_among(std::string_view word, std::initializer_list<std::string_view> all) {
    return std::find(all.begin(), all.end(), word) != all.end();
}

/// Empty if there are only prefixes, which objdump lists by themselves when they serve nothing.
std::string_view mnemonic_of(std::string_view text) {
    while (!text.empty()) {
        const std::string_view word = pmc::detail::take_until(text, ' ');
        if (!word.empty() && word.substr(0, 3) != "rex" && word[0] != '{' &&
            !is_among(word, {"lock", "rep", "repz", "repnz", "bnd", "notrack", "data16", "addr32",
                             "cs", "ds", "es", "fs", "gs", "ss", "xacquire", "xrelease"}))
            return word;
    }
    return {};
}

flow flow_named(std::string_view name, bool is_indirect) {
    if (name.substr(0, 4) == "loop" || name.find("cxz") != name.npos) return flow::loop;
    if (name == "jmp") return is_indirect ? flow::indirect_jump : flow::jump;
    if (name == "call") return is_indirect ? flow::indirect_call : flow::call;
    if (name[0] == 'j') return flow::conditional;
    if (name == "ret") return flow::returns;
    if (name == "syscall") return flow::system_call;
    return name.substr(0, 4) == "popf" ? flow::restores_flags : flow::onward;
}

/// The size of a memory operand, and the displacement that EVEX scales by it.
bool agrees_on_operand(const pmc::detail::instruction& code, std::string_view text) {
    if (!code.has_memory_operand() || code.is_rip_relative()) return true;
    const unsigned size = operand_size(code);
    if (code.is_evex && code.modrm >> 6 == 1) {
        const int distance = pmc::detail::memory_operand{code}.displacement;
        char written[20];
        std::snprintf(written, sizeof written, "%c0x%x]", distance < 0 ? '-' : '+',
                      std::abs(distance));
        // objdump takes vdbpsadbw without its prefix for a valid instruction.
        return text.find(written) != text.npos || (code.opcode == 0x42 && code.selector == 0);
    }
    // objdump and pmc may differ on the rare ones, such as x87's, far pointers and mask registers.
    const std::string_view name = mnemonic_of(text);
    if (code.is_evex || code.map > 3 || name[0] == 'f' || name[0] == 'k' ||
        name.substr(0, 8) == "prefetch" || text.find("PTR") == text.npos ||
        is_among(name, {"nop",     "lss",        "lfs",     "lgs",      "push",     "pop",
                        "movsxd",  "cmpxchg16b", "movntss", "movntsd",  "clflush",  "clflushopt",
                        "clwb",    "ldmxcsr",    "stmxcsr", "vldmxcsr", "vstmxcsr", "ptwrite",
                        "invlpg",  "lmsw",       "smsw",    "rstorssp", "clrssbsy", "cldemote",
                        "invpcid", "invept",     "invvpid"}))
        return true;
    const std::map<unsigned, const char*> words = {{1, "BYTE"},  {2, "WORD"},     {4, "DWORD"},
                                                   {8, "QWORD"}, {16, "XMMWORD"}, {32, "YMMWORD"}};
    if (words.count(size) == 0) return false;
    const std::size_t at = text.find(std::string{words.at(size)} + " PTR");
    return at != text.npos && (text[at - 1] == ' ' || text[at - 1] == ',');
}

/// A line is "address:<tab>bytes<tab>text", in Intel's syntax.
void compare_line(std::string_view line, tally& found) {
    std::string_view text = line;
    pmc::detail::take_until(text, '\t');
    std::string_view digits = pmc::detail::trim(pmc::detail::take_until(text, '\t'));
    text = pmc::detail::trim(text.substr(0, text.find_first_of("#<")));
    const std::string_view name = mnemonic_of(text);
    if (name.empty() || name == ".byte" || text.find("bad") != text.npos) return;
    std::vector<unsigned char> bytes;
    while (!digits.empty())
        bytes.push_back(static_cast<unsigned char>(
            std::strtoul(pmc::detail::take_until(digits, ' ').data(), nullptr, 16)));

    pmc::detail::instruction code{};
    auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
    const std::uintptr_t end = address + bytes.size();
    bool known = pmc::detail::decoder::decode(address, end - address, code);
    // objdump joins fwait to the next instruction.
    while (known && code.map == 0 && code.opcode == 0x9b && code.end() != end)
        known = pmc::detail::decoder::decode(code.end(), end - code.end(), code);
    const bool is_cut_short = !known && code.end() > end;
    if (known ? flow_of(code) >= flow::breakpoint
              : !is_cut_short || name.back() == 'w' || code.short_operands) {
        found.refused.emplace(name);
        return;
    }
    const bool is_indirect = text.find("PTR") != text.npos || text.find("0x") == text.npos;
    const bool agrees =
        known && code.end() == end && code.is_rip_relative() == (text.find("ip+") != text.npos) &&
        (flow_of(code) == flow_named(name, is_indirect)) && agrees_on_operand(code, text) &&
        (!overwrites_flags(code) ||
         is_among(name, {"add", "or", "and", "sub", "xor", "cmp", "test"}));
    if (agrees)
        ++found.agreed;
    else if (found.disputed.size() < 20)
        found.disputed.emplace_back(line);
}

tally compare_with_objdump(const std::string& arguments) {
    tally found;
    const std::string command = "objdump -M intel --insn-width=16 " + arguments;
    std::FILE* listing = popen(command.c_str(), "r");
    REQUIRE(listing != nullptr);
    for (char line[2048]; std::fgets(line, sizeof line, listing) != nullptr;)
        if (std::strstr(line, ":\t") != nullptr) compare_line(line, found);
    CHECK(pclose(listing) == 0);
    for (const std::string& line : found.disputed) FAIL_CHECK(line);
    return found;
}

bool has_objdump() { return std::system("command -v objdump > /dev/null") == 0; }

TEST_CASE("every instruction of four libraries is decoded as objdump does") {
    SKIP_UNLESS(has_objdump());
    for (const char* name : {"libc.so.6", "libm.so.6", "libstdc++.so.6", "libcrypto.so.3"}) {
        const std::string path = std::string{"/usr/lib/x86_64-linux-gnu/"} + name;
        CAPTURE(path);
        SKIP_UNLESS(access(path.c_str(), R_OK) == 0);
        // Without symbols, objdump writes each branch's target as a number.
        const tally found =
            compare_with_objdump("-d " + path + " | sed -E 's/ ([0-9a-f]+) </ 0x\\1 </'");
        CHECK(found.agreed > 100'000);
        if (path.find("crypto") != path.npos) continue; // it has tables among its code
        for (const std::string& refused : found.refused)
            CHECK_MESSAGE(is_among(refused, {"ud2", "hlt", "int3", "xbegin"}), refused);
    }
}

TEST_CASE("random bytes are decoded as objdump does, or refused") {
    SKIP_UNLESS(has_objdump());
    std::mt19937 random{1};
    const std::vector<std::string> starts = {"",         "\x0f", "\x0f\x38", "\x0f\x3a",
                                             "\x66\x0f", "\xc5", "\xc4",     "\x62",
                                             "\x8f",     "\x66", "\x67",     "\xf3\x48\x0f"};
    std::string bytes;
    for (int turn = 0; turn < 60'000; ++turn) {
        bytes += starts[random() % starts.size()];
        for (int more = 0; more < 6; ++more) bytes += static_cast<char>(random());
    }
    const helpers::scratch_baseline scratch;
    scratch.write(bytes + std::string(16, '\x90'));
    CHECK(compare_with_objdump("-D -b binary -m i386:x86-64 " + scratch.path).agreed > 100'000);
}

TEST_CASE("every EVEX instruction's displacement is scaled as objdump does") {
    SKIP_UNLESS(has_objdump());
    std::string bytes;
    for (const unsigned map : {1U, 2U, 3U, 5U, 6U})
        for (unsigned opcode = 0; opcode < 256; ++opcode)
            for (unsigned form = 0; form < 32; ++form) {
                constexpr unsigned modes[] = {0x09, 0x29, 0x49, 0x59}; // three lengths; broadcast
                for (const unsigned byte : {0x62U, 0xf0 | map, (form & 4) << 5 | 0x7c | (form & 3),
                                            modes[form / 8], opcode, 0x54U, 0x08U, 0x01U})
                    bytes += static_cast<char>(byte);
                bytes.append(8, '\x90'); // an immediate, or what brings objdump back into step
            }
    const helpers::scratch_baseline scratch;
    scratch.write(bytes);
    const std::string only_evex = scratch.path + " | grep -F '\t62 '";
    CHECK(compare_with_objdump("-D -b binary -m i386:x86-64 " + only_evex).agreed > 2500);
}

} // namespace decoder_test
#endif
