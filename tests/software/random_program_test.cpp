// Random programs give the same registers, flags and memory whether native, stepped or translated,
// and the same count.
#include "software/stepping.hpp"

#if defined(__x86_64__)
#include "software/random_program.hpp"

namespace random_program_test {

using namespace stepping;

constexpr std::uint64_t status_flags = 0x8c5; // without AF, which many instructions leave undefined

void check_program(unsigned seed) {
    constexpr std::size_t code_size = 64 << 10;
    const random_program program{seed};
    REQUIRE(program.code.size() <= code_size);
    // At a low address the data is out of the cache's reach. Writable code is cut into the most
    // blocks.
    const pages memory{random_program::state_distance + code_size, PROT_READ | PROT_WRITE,
                       seed % 2 == 0 ? 0x2000'0000U : 0};
    unsigned char* const code = memory.start + random_program::state_distance;
    std::memcpy(code, program.code.data(), program.code.size());
    REQUIRE(mprotect(code, code_size, PROT_READ | PROT_EXEC | (seed % 5 == 0 ? PROT_WRITE : 0)) ==
            0);

    const trusted_code as_module{seed % 4 < 2 ? code : nullptr};

    program_state initial{};
    std::mt19937_64 random{seed};
    for (std::uint64_t& value : initial.registers) value = random() >> random() % 64;
    for (std::uint64_t& value : initial.memory) value = random();
    initial.flags = random() & status_flags;
    auto& state = *reinterpret_cast<program_state*>(memory.start);
    // The program's popf must leave the trap flag as it is.
    const auto outcome = [&](const auto& execute, std::uint64_t trap_flag) {
        state = initial;
        state.flags |= trap_flag;
        execute([&] { reinterpret_cast<void (*)()>(code)(); });
        state.flags &= status_flags;
        return std::vector<unsigned char>(memory.start, memory.start + sizeof state);
    };

    std::uint64_t stepped = 0;
    std::uint64_t translated = 0;
    const auto native = outcome([](auto work) { work(); }, 0);
    CHECK(native == outcome([&](auto work) { stepped = instructions_of<stepper>(work); }, 0x100));
    CHECK(native ==
          outcome([&](auto work) { translated = instructions_of<translated_call>(work); }, 0));
    CHECK(translated == stepped);
    const auto without_model = [](auto work) {
        using pmc::detail::single_stepped_events;
        translated_call{single_stepped_events, {}}.run(bind(work));
    };
    CHECK(native == outcome(without_model, 0));
}

TEST_CASE("random programs run and count alike") {
    SKIP_UNLESS(!helpers::sanitized);
    for (unsigned seed = 1; seed <= 400; ++seed) {
        CAPTURE(seed);
        check_program(seed);
    }
}

} // namespace random_program_test
#endif
